package login_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

// 500 people log in behind one address within half an hour, and one try in ten has a
// typo. Nobody has a device token on the first morning, and half never keep one.
func TestAnOfficeMorning(t *testing.T) {
	atLength(t, func(w *world) {
		const people = 500
		random := rand.New(rand.NewPCG(1, 2))
		devices := make([]string, people)
		for morning := range 2 {
			challenges := 0
			for person := range people {
				r := login.Request{Account: fmt.Sprint("user", person), Address: home, Device: devices[person]}
				for outcome := login.Failure; outcome == login.Failure; w.Advance(3 * time.Second) {
					if r.Password = guess(random.Int()); random.IntN(10) > 0 {
						r.Password, outcome = right, login.Success
					}
					attempt := w.begin(r)
					if attempt.Verdict == login.Challenge {
						challenges++
						attempt = w.begin(vouched(r))
					}
					if attempt.Verdict != login.Allow {
						w.Fatalf("morning %d, person %d: %+v", morning, person, attempt.Decision)
					}
					if device := w.finish(attempt, outcome).Device; person%2 == 0 && device != "" {
						devices[person] = device
					}
				}
			}
			if morning > 0 && challenges > 0 {
				w.Errorf("%d challenges on the second morning", challenges)
			}
			w.Advance(day)
		}
	})
}

// A phone asks for mail with an old password every ten minutes for a week.
func TestAStalePhoneLocksNobodyOut(t *testing.T) {
	atLength(t, func(w *world) {
		w.logIn(alice(home), login.Stranger)
		for range 7 {
			for range 144 {
				w.finish(w.allowed(basic(alice(home), "last year's")), login.Failure)
				w.Advance(10 * time.Minute)
			}
			w.logIn(typing(alice(home), right), login.KnownNetwork)
			w.logIn(typing(alice(w.fresh()), right), login.Stranger)
		}
		equal(w, "failures on the last day", w.explain(alice(home)).Failures, 0)
	})
}

// Six jobs start together on new runners, each with several requests on one account.
func TestSixBuildJobsOnOneBasicAccount(t *testing.T) {
	byDefault(t, func(w *world) {
		for range 12 {
			parallel(6, func(int) {
				job := basic(login.Request{Account: "builder", Address: w.fresh()}, right)
				parallel(4, func(int) { w.finish(w.begin(job), login.Success) })
			})
			w.Advance(7 * time.Minute)
		}
		equal(w, "failures", w.explain(login.Request{Account: "builder"}).Failures, 0)
	})
}
