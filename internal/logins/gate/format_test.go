package gate_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

// The first release's binary gave these out for alice at the login app, under the tests' secret.
const (
	version1Time   = 1798903213
	version1Device = "weir_device_205d2529=AQAABmQXyvTAyDmzHC5izE60WP9nIEh_Mb__l3vYh_mVwylQ"
	version1Proof  = "weir_proof_205d2529=ARC6clEMfQOKsDldS_HZcYn7xm6HAoyVx6GUBDtlqH4Oojlz5j8TQ5VuMuTVJ82rNPPQ6qs9UW-xjTOLP4xPt-4rkfli-3LMQ0MmI1PVnlp9xvBFAELQBSKxBJ69w6BRl6WUlJUUQEs"
	// version1Answer solves one of its puzzles.
	version1Answer = "eyJhbGdvcml0aG0iOiAiU0hBLTI1NiIsICJjaGFsbGVuZ2UiOiAiZjI2Y2NjYmNiZjY3NzgwM2QwZWM3ODNlZDI2ZmM0N2VlYzNhZjE2MDRhMzZlMGMwMGYxNmIxNGQ5YjE1M2JjYSIsICJzYWx0IjogIjdlNzYxYWVhZjliNTBkZjEzMDQ2MzdiMj9leHBpcmVzPTE3OTg5MDM1MTImIiwgInNpZ25hdHVyZSI6ICI3ZWIyZTA3MDg2ODQyMjNjNWUzMjkwYjljNjc1YWVhN2M0NTMxZmUwNTVhODlkYzdmNTc2Mzk3MmM4NDk1ZmIyIiwgIm51bWJlciI6IDg3M30="
)

func TestCookiesAndPuzzlesOfVersion1StillWork(t *testing.T) {
	for _, header := range [][2]string{{"Cookie", version1Device}, {"Cookie", version1Proof}, {"X-Weir-Challenge", version1Answer}} {
		s := newSite(t, appLogin+"    policy: {challenge_after: 1}", nil)
		s.clock.Set(time.Unix(version1Time, 0))
		owner := s.stranger()
		owner.login("alice", "typo").want(http.StatusOK)
		owner.login("alice", right).wantVerdict(login.Challenge)
		owner.header.Set(header[0], header[1])
		owner.login("alice", right).want(http.StatusSeeOther)
	}
}
