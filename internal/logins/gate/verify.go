package gate

import "github.com/weir/weir/internal/logins/verify"

// Verification has moved to package verify.
type Verification = verify.Verification

// PrintTrials has moved to package verify.
var PrintTrials = verify.PrintTrials
