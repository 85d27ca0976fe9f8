package fields

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

func TestARepeatedFieldTakesNoMoreMemoryThanItsBody(t *testing.T) {
	const size = 1 << 20
	for kind, text := range map[string]string{
		"application/x-www-form-urlencoded": strings.Repeat("email&", size/6),
		"application/json":                  "{" + strings.Repeat(`"email":"",`, size/12) + `"a":1}`,
	} {
		body := io.NopCloser(strings.NewReader(text))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		read, err := Read(http.Header{"Content-Type": {kind}}, &body, size)
		if err != nil {
			t.Fatal(err)
		}
		found, err := read.Find("email")
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; err != nil || len(found) != 2 || took > 6*size {
			t.Errorf("%s: found %d (%v), and allocated %d bytes in all", kind, len(found), err, took)
		}
	}
}

func TestABufferedBodyStaysWhole(t *testing.T) {
	body, seen := io.NopCloser(strings.NewReader("0123456789")), &strings.Builder{}
	for size, want := range []string{"", "0", "01", "012"} {
		if got, err := Buffer(&body, int64(size)); got != want || err != nil {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
	Tee(body, seen)
	if all, err := io.ReadAll(body); string(all) != "0123456789" || seen.String() != string(all) || err != nil {
		t.Errorf("read %q (%v), and saw %q", all, err, seen)
	}
}

func TestJSONNamesWithoutTheirSeparatorsAreAlike(t *testing.T) {
	body, _ := parse(http.Header{}, `{"user_name":"decoy","UserName":"alice"}`)
	if found, _ := body.Find("user_name"); len(found) != 2 || found[1] != (Field{Value: "alice"}) {
		t.Errorf("found %+v", found)
	}
}
