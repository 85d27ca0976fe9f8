// Package login bounds password guessing at an account, from any number of addresses,
// while its owner still gets in.
//
// Call [Guard.Begin] before checking a password, check it only if the verdict is
// [Allow], and report what you found with [Attempt.Finish]. An attempt counts as a
// failure from the moment it is allowed, so a burst of parallel guesses gains nothing.
//
// Delays follow the source, budgets follow the account, and devices and networks that
// have logged in before have budgets that strangers cannot touch. Under [DefaultPolicy],
// strangers get at most 22 guesses at an account in any hour and 68 in any day.
package login
