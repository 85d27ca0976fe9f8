package config

// Login is one entry of logins.
type Login struct {
	Name     string
	At       Position
	Preset   string
	Match    Match
	Account  KeyPart
	Password KeyPart
	Success  LoginSuccess
}

// LoginSuccess is the proof, in a response, that a password was right.
type LoginSuccess struct {
	Status     Statuses
	SetsCookie string
}

// readLogins runs after every other field has been read.
func (s *Settings) readLogins(list node) {
	taken := names{}
	list.each(func(n node) {
		n.name = "a login"
		l := Login{At: n.position()}
		n.fields(fields{
			"name":     parsed(&l.Name, parseName),
			"preset":   text(&l.Preset),
			"match":    l.Match.read,
			"account":  parsed(&l.Account, ParseKeyPart),
			"password": parsed(&l.Password, ParseKeyPart),
			"success": func(n node) {
				n.fields(fields{"status": statuses(&l.Success.Status), "sets_cookie": text(&l.Success.SetsCookie)})
			},
		}, "name: app")
		taken.claim(n, "the login", l.Name)
		s.Logins = append(s.Logins, l)
	})
}
