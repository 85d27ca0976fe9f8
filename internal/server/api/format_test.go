package api

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

const goldenReceipt = "r1.movteryUH-5UhtSQ1EpFkvcPPh0VKQQvwV7sDLMDMZiFtSnV4bkOeY9cuEb-trt1ol3Z_-ayUVgJ4xF4xmsocwKdNSc4_h9vdztD68OPHnviP9i8qIQhpRRQNaydf1_cSuZNq8fHIU2i4NuZMPlq0XDblEAy-BmG4e4z"

func TestVersion1ReceiptsStillOpen(t *testing.T) {
	want := receipt{Issued: 1, Expires: 2, Charges: []charge{{Limit: "emails", Key: []byte("alice"), Tier: "pro", Cost: 3, At: 4, Slack: 5, Generation: 6}}}
	sealer, _ := newSealer([]byte("the first secret"))
	if got, _, ok := openReceipt(sealer, goldenReceipt); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; today's form is %s", got, ok, want.seal(sealer))
	}
	other, _ := newSealer([]byte("another secret"))
	if _, _, ok := openReceipt(other, goldenReceipt); ok {
		t.Error("another secret opened the receipt")
	}
}

// No change to a receipt gives it a second identity.
func FuzzReceipt(f *testing.F) {
	f.Add(goldenReceipt)
	f.Add("r1.AAAA")
	sealer, _ := newSealer([]byte("the first secret"))
	_, want, _ := openReceipt(sealer, goldenReceipt)
	f.Fuzz(func(t *testing.T, text string) {
		if _, id, ok := openReceipt(sealer, text); ok && id != want {
			t.Fatal("a forged receipt opened")
		}
	})
}

// Whatever is accepted means what it means to encoding/json.
func FuzzQuestion(f *testing.F) {
	f.Add(example)
	f.Add(` {"details":true,"checks":[{"\u006cimit":"a\"b","key":"\ud83d\ude00","tier":null,"cost":1e2},{}],"receipt":null}`)
	f.Add(`{"checks":[{"key":"\ud800\u0041"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var q question
		if !utf8.ValidString(text) || !json.Valid([]byte(text)) || q.parse(text) != nil {
			return
		}
		var want struct {
			Receipt, Details bool
			Checks           []struct {
				Limit, Key, Tier string
				Cost             float64
			}
		}
		if err := json.Unmarshal([]byte(text), &want); err != nil || len(want.Checks) != len(q.checks) || want.Receipt != q.receipt || want.Details != q.details {
			t.Fatalf("got %+v, want %+v, %v", q, want, err)
		}
		for i, c := range want.Checks {
			if got := q.checks[i]; got != (check{c.Limit, c.Key, c.Tier, int64(c.Cost), got.hasCost}) {
				t.Fatalf("got %+v, want %+v", got, c)
			}
		}
	})
}
