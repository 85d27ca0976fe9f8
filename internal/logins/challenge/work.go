package challenge

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed" // for Solver
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	altcha "github.com/altcha-org/altcha-lib-go"
)

const proofOfWork = "altcha"

// The salt and a number of up to maxWork fit in one block of SHA-256, which
// solver.js relies on.
const (
	minWork     = 1_000
	defaultWork = 4_000_000
	maxWork     = 100_000_000
)

// Solver is a script that defines solve(puzzle, onProgress), which resolves to the answer.
// It touches no page and defines no other name. It has no export, so it can be joined to
// a module or to a classic script.
var Solver = strings.Replace(solverModule, "export { solve };", "", 1)

//go:embed solver.js
var solverModule string

// Puzzle is a challenge of ALTCHA's protocol, version 1.
type Puzzle struct {
	Algorithm string `json:"algorithm"`
	Challenge string `json:"challenge"`
	// ALTCHA's JavaScript library reads the first spelling, and its Go library the second.
	MaxNumberJS int64  `json:"maxnumber"`
	MaxNumber   int64  `json:"maxNumber"`
	Salt        string `json:"salt"`
	Signature   string `json:"signature"`
}

// signingKey differs for each login and account, so an answer is good for no other.
func (c *Challenger) signingKey(account string) string {
	mac := hmac.New(sha256.New, c.secret)
	fmt.Fprintf(mac, "weir challenge 1 %q %q", c.login, account)
	return string(mac.Sum(nil))
}

func (c *Challenger) issuePuzzle(account string) (Challenge, error) {
	expires := c.now().Add(TTL)
	p, err := altcha.CreateChallenge(altcha.ChallengeOptions{
		MaxNumber: c.settings.Work,
		HMACKey:   c.signingKey(account),
		Expires:   &expires,
	})
	return Challenge{Provider: proofOfWork, Altcha: &Puzzle{p.Algorithm, p.Challenge, p.MaxNumber, p.MaxNumber, p.Salt, p.Signature}}, err
}

func (c *Challenger) verifyPuzzle(account, answer string) (Proof, error) {
	var payload altcha.Payload
	text, err := base64.StdEncoding.DecodeString(answer)
	if err != nil || json.Unmarshal(text, &payload) != nil || payload.Algorithm != string(altcha.SHA256) {
		return Proof{}, ErrRejected
	}
	// The library would check the expiry against the system's clock, and only if there is one.
	if solved, err := altcha.VerifySolutionSafe(payload, c.signingKey(account), false); err != nil || !solved {
		return Proof{}, ErrRejected
	}
	expires, err := strconv.ParseInt(altcha.ExtractParams(payload).Get("expires"), 10, 64)
	if err != nil || c.now().Unix() >= expires {
		return Proof{}, ErrRejected
	}
	return Proof{ID: payload.Challenge, Expires: time.Unix(expires, 0)}, nil
}

// Solve does a proof of work as a browser would, and returns the answer.
func Solve(challenge Challenge) (string, error) {
	puzzle := challenge.Altcha
	if puzzle == nil {
		return "", fmt.Errorf("a %s challenge needs a person", challenge.Provider)
	}
	solution, err := altcha.SolveChallenge(puzzle.Challenge, puzzle.Salt, altcha.Algorithm(puzzle.Algorithm), int(puzzle.MaxNumber), 0, nil)
	if err != nil || solution == nil {
		return "", errors.Join(errors.New("the challenge has no solution"), err)
	}
	text, err := json.Marshal(altcha.Payload{
		Algorithm: puzzle.Algorithm,
		Challenge: puzzle.Challenge,
		Number:    int64(solution.Number),
		Salt:      puzzle.Salt,
		Signature: puzzle.Signature,
	})
	return base64.StdEncoding.EncodeToString(text), err
}
