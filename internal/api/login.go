package api

// Logins is what the login calls need.
type Logins struct{}

func (s *Service) loginCalls() map[string]call { return nil }
