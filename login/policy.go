package login

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/internal/algo"
)

const (
	day = 24 * time.Hour
	// maxTTL bounds every length of time in a Policy. A revocation is kept this long,
	// so it outlives whatever it ended. Browsers keep no cookie longer.
	maxTTL = 400 * day
	// maxStale is how many wrong passwords fit in a source's record.
	maxStale = 8
)

// Budget allows Burst failures at once, and one more each time that Every passes.
type Budget struct {
	Burst int
	Every time.Duration
}

// Limit allows at most Count failures in any span of the length Per.
type Limit struct {
	Count int
	Per   time.Duration
}

// Policy holds every number that a guard goes by. Start from [DefaultPolicy].
type Policy struct {
	// Devices is shared by all the known devices of an account. A device's token
	// dies after TokenFailures failures, or after DeviceLife.
	Devices       Budget
	TokenFailures int
	DeviceLife    time.Duration

	// Networks is shared by all the known networks of an account. A network is known
	// for NetworkLife after a complete login.
	Networks    Budget
	NetworkLife time.Duration

	// Strangers is an account's budget for everyone else, and StrangerPace is how
	// fast they may spend it. Its last Reserve tries need a solved challenge, and are
	// closed to a source that has ReserveCutoff failures on the account.
	Strangers     Budget
	StrangerPace  Limit
	Reserve       int
	ReserveCutoff int

	// Backoff delays one source at one account. After ChallengeAfter failures there,
	// the source must also solve a challenge, or else wait ChallengeWait, which doubles
	// with each further failure up to Backoff.Max. A solved challenge is remembered as
	// spent for ChallengeLife, so challenges must expire sooner.
	Backoff        Backoff
	ChallengeAfter int
	ChallengeWait  time.Duration
	ChallengeLife  time.Duration

	// Source is one stranger's budget over all accounts. Past it, each attempt needs
	// a challenge and counts against SourceCeiling.
	Source        Budget
	SourceCeiling Limit

	// Codes is an account's budget for second-factor codes. Known devices have a
	// second one of the same size.
	Codes Budget

	// A source may repeat its last StalePasswords wrong passwords once each StaleEvery,
	// at no cost. Each is forgotten StaleLife after it was last found wrong.
	StalePasswords int
	StaleEvery     time.Duration
	StaleLife      time.Duration

	// BasicLife is how long verified Basic credentials need no new reservation.
	BasicLife time.Duration
	// AttemptLife is how long an attempt can be finished.
	AttemptLife time.Duration

	// A pass can be redeemed for PassLife. For as long again, its holder has
	// PassFailures tries even if the lane's budget is spent.
	PassLife     time.Duration
	PassFailures int

	// With SecondFactorAfter failures on an account within FailureWindow, a stranger's
	// success is flagged. With AttackAfter, the account is under attack, and that is
	// announced once each AttackEvery.
	FailureWindow     time.Duration
	SecondFactorAfter int
	AttackAfter       int
	AttackEvery       time.Duration
}

// DefaultPolicy returns the numbers for which the package's bounds are stated.
func DefaultPolicy() Policy {
	return Policy{
		Devices: Budget{15, 2 * time.Hour}, TokenFailures: 10, DeviceLife: 180 * day,
		Networks: Budget{10, 2 * time.Hour}, NetworkLife: 30 * day,
		Strangers: Budget{20, 30 * time.Minute}, StrangerPace: Limit{5, time.Minute}, Reserve: 10, ReserveCutoff: 3,
		Backoff:        Backoff{After: 3, First: time.Second, Max: time.Hour, Forget: day},
		ChallengeAfter: 5, ChallengeWait: 15 * time.Minute, ChallengeLife: 10 * time.Minute,
		Source: Budget{20, time.Minute}, SourceCeiling: Limit{600, time.Hour},
		Codes:          Budget{10, time.Hour},
		StalePasswords: 3, StaleEvery: time.Minute, StaleLife: day,
		BasicLife: 5 * time.Minute, AttemptLife: 5 * time.Minute,
		PassLife: time.Hour, PassFailures: 5,
		FailureWindow: day, SecondFactorAfter: 5, AttackAfter: 10, AttackEvery: time.Hour,
	}
}

// Validate names the first number that is out of range.
func (p Policy) Validate() error {
	const most, counted = 1_000_000, algo.ExactLimit
	good := DefaultPolicy()
	return cmp.Or(
		p.Devices.validate("Devices", good.Devices),
		checkCount("TokenFailures", p.TokenFailures, 1, counted, good.TokenFailures),
		checkSpan("DeviceLife", p.DeviceLife, good.DeviceLife),
		p.Networks.validate("Networks", good.Networks),
		checkSpan("NetworkLife", p.NetworkLife, good.NetworkLife),
		p.Strangers.validate("Strangers", good.Strangers),
		p.StrangerPace.validate("StrangerPace", good.StrangerPace),
		checkCount("Reserve", p.Reserve, 0, p.Strangers.Burst-1, p.Strangers.Burst/2),
		checkCount("ReserveCutoff", p.ReserveCutoff, 1, most, good.ReserveCutoff),
		p.Backoff.validate(),
		checkCount("ChallengeAfter", p.ChallengeAfter, 1, most, good.ChallengeAfter),
		checkSpan("ChallengeWait", p.ChallengeWait, good.ChallengeWait),
		checkSpan("ChallengeLife", p.ChallengeLife, good.ChallengeLife),
		p.Source.validate("Source", good.Source),
		p.SourceCeiling.validate("SourceCeiling", good.SourceCeiling),
		p.Codes.validate("Codes", good.Codes),
		checkCount("StalePasswords", p.StalePasswords, 0, maxStale, good.StalePasswords),
		checkSpan("StaleEvery", p.StaleEvery, good.StaleEvery),
		checkSpan("StaleLife", p.StaleLife, good.StaleLife),
		checkSpan("BasicLife", p.BasicLife, good.BasicLife),
		checkSpan("AttemptLife", p.AttemptLife, good.AttemptLife),
		checkSpan("PassLife", p.PassLife, good.PassLife),
		checkCount("PassFailures", p.PassFailures, 0, most, good.PassFailures),
		checkSpan("FailureWindow", p.FailureWindow, good.FailureWindow),
		checkCount("SecondFactorAfter", p.SecondFactorAfter, 0, counted-1, good.SecondFactorAfter),
		checkCount("AttackAfter", p.AttackAfter, 1, counted, good.AttackAfter),
		checkSpan("AttackEvery", p.AttackEvery, good.AttackEvery),
	)
}

func (b Budget) validate(name string, good Budget) error {
	return cmp.Or(
		checkSpan(name+".Every", b.Every, good.Every),
		checkCount(name+".Burst", b.Burst, 1, int(min(algo.MaxWindow/max(b.Every, 1), 1_000_000)), good.Burst),
	)
}

func (l Limit) validate(name string, good Limit) error {
	return cmp.Or(checkCount(name+".Count", l.Count, 1, 1_000_000, good.Count), checkSpan(name+".Per", l.Per, good.Per))
}

func checkCount(name string, n, least, most, good int) error {
	if n < least || n > most {
		return fmt.Errorf("%s is %d: use a number from %d to %d, such as %d", name, n, least, most, min(good, most))
	}
	return nil
}

func checkSpan(name string, d, good time.Duration) error {
	if d < time.Millisecond || d > maxTTL || d%time.Microsecond != 0 {
		return fmt.Errorf("%s is %s: use whole microseconds from 1ms to 400 days, such as %s", name, d, good)
	}
	return nil
}
