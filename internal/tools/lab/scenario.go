package lab

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Scenario is a preset. Its settings are text, as a user would type them.
type Scenario struct {
	Name, Title, Lesson string
	Rate, Algorithm, At string
}

const aroundBoundary = "0.8,0.84,0.88,0.92,0.96,1.02,1.06,1.1,1.14,1.18,2.2,2.4,2.6,2.8"

// Scenarios are the presets of the page and of `weir simulate`.
var Scenarios = []Scenario{
	{
		Name: "boundary-fixed", Title: "Fixed window's edge", Rate: "5/s", Algorithm: "fixed", At: aroundBoundary,
		Lesson: "A fixed window starts counting afresh at each edge, so 10 requests pass within 0.4 s.",
	},
	{
		Name: "boundary-sliding", Title: "The same, sliding", Rate: "5/s", Algorithm: "sliding", At: aroundBoundary,
		Lesson: "A sliding window looks back from each request, so no second holds more than 5.",
	},
	{
		Name: "burst", Title: "Sudden burst", Rate: "5/s", Algorithm: "token-bucket", At: evenly(10, 10*time.Millisecond),
		Lesson: "A full bucket admits 5 at once, then refuses until a token has come in.",
	},
	{
		Name: "even", Title: "Even 8 a second", Rate: "5/s", Algorithm: "sliding", At: evenly(24, 125*time.Millisecond),
		Lesson: "At an even 8 a second, either kind of window admits 5 and refuses 3, every second.",
	},
	{
		Name: "refill", Title: "Bucket's refill", Rate: "5/s", Algorithm: "token-bucket", At: evenly(24, 125*time.Millisecond),
		Lesson: "Once its first tokens are spent, a bucket passes even requests at its refill rate.",
	},
}

func evenly(count int, gap time.Duration) string {
	times := make([]string, count)
	for i := range times {
		times[i] = Seconds(time.Duration(i) * gap).number()
	}
	return strings.Join(times, ",")
}

// FindScenario returns the preset with a name, or with a number from 1.
func FindScenario(name string) (Scenario, error) {
	var names []string
	for i, scenario := range Scenarios {
		if strings.EqualFold(name, scenario.Name) || name == strconv.Itoa(i+1) {
			return scenario, nil
		}
		names = append(names, scenario.Name)
	}
	return Scenario{}, fmt.Errorf("unknown scenario %q: use one of %s", name, strings.Join(names, ", "))
}
