package fields

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	formType  = "application/x-www-form-urlencoded"
	jsonType  = "application/json"
	partsType = "multipart/form-data; boundary=B"
)

func parts(each ...string) string {
	const start = "--B\r\nContent-Disposition: form-data; "
	return start + strings.Join(each, "\r\n"+start) + "\r\n--B--\r\n"
}

func find(contentType, data, name string) ([]Field, error) {
	body, err := Read(http.Header{"Content-Type": {contentType}}, new(io.NopCloser(strings.NewReader(data))), 1<<20)
	if err != nil {
		return nil, err
	}
	return body.Find(name)
}

// In want, ~ marks a name that is only alike and # a bare value.
func TestEveryValueThatAnAppMightTake(t *testing.T) {
	for _, c := range []struct{ kind, data, name, want string }{
		{formType, "a=1&user=b%C3%B6b+x&c=100%", "user", "böb x"},
		{formType + "; charset=ISO-8859-1", "user=b%F6b", "user", "böb"},
		{formType, "user=a&%75ser=b&USER=c&+user=d&user%00x=e&[user]=f", "user", "a,b,~c,~d,~e,~f"},
		{formType, "x=1;user=a&user=b", "user", "~a,b"},
		{formType, "user.name=a&user_name=b&users=c", "user_name", "~a,b"},
		{formType, "user%5Bemail%5D=a", "user[email]", "a"},
		{formType, `{"user":"a","x":"&user=b&"} trailing`, "user", "a,b"},
		{formType, "", "user", ""},
		{jsonType, "\uFEFF" + ` {"x":{"user":"no"},"\u0075ser":"b\u00f6b"}`, "user", "böb"},
		{jsonType, `{"user":"a","user":"b","U\u017Fer":"c"}`, "user", "a,b,~c"},
		{jsonType, `{"user":{"email":"a"},"U\u017Fer":{"email":"b"}}`, "user[email]", "a,~b"},
		{jsonType, `{"a":{"b":{"c":1.0}}}`, "a.b.c", "#1"},
		{"text/plain", `{"user":"a"}`, "user", "a"},
		{"", `{"user":true}`, "user", "#true"},
		{partsType, parts("name=\"f\"; filename=\"x\"\r\n\r\nuser=no", "name=\"user\"\r\n\r\nböb", "name=User\r\n\r\nb"), "user", "böb,~b"},
		{partsType, parts(`name="us\er"` + "\r\n\r\na"), "user", "~a"},
		{partsType, parts("name=user\r\nContent-Type: text/plain; charset=ISO-8859-1\r\nContent-Transfer-Encoding: 8bit\r\n\r\na"), "user", "a"},
		{partsType, parts("name=\"filename\"\r\n\r\na"), "filename", "a"},
	} {
		found, err := find(c.kind, c.data, c.name)
		var got []string
		for _, field := range found {
			if !field.Exact {
				field.Value = "~" + field.Value
			}
			if field.Bare {
				field.Value = "#" + field.Value
			}
			got = append(got, field.Value)
		}
		if err != nil || strings.Join(got, ",") != c.want {
			t.Errorf("%s in %q: got %q (%v), want %q", c.name, c.data, got, err, c.want)
		}
	}
}

func TestWhatCannotBeReadOneWayIsRefused(t *testing.T) {
	plain := parts("name=user\r\n\r\na")
	for _, c := range []struct {
		kind, data string
		want       error
	}{
		{"text/plain", "user=a", ErrUnreadable},
		{"", "user=a", ErrUnreadable},
		{"a/b;;=", `{}`, ErrUnreadable},
		{formType + "; charset=utf-7", "user=a", ErrUnreadable},
		{formType, "user[]=a", ErrNotText},
		{formType, `{"user":"a","n":NaN,"x":"&user=b&"}`, ErrUnreadable},
		{formType, strings.Repeat("a", 1<<20+1), ErrTooLarge},
		{jsonType, `{"user":"a"}{"user":"b"}`, ErrUnreadable},
		{jsonType, `[{"user":"a"}]`, ErrUnreadable},
		{jsonType, `{"user":["a"]}`, ErrNotText},
		{jsonType, `{"user":{"$ne":""}}`, ErrNotText},
		{jsonType, strings.Repeat(`{"a":`, 100_000) + "1" + strings.Repeat("}", 100_000), ErrUnreadable},
		{"multipart/form-data", plain, ErrUnreadable},
		{"multipart/form-data; xboundary=A; boundary=B", plain, ErrUnreadable},
		{partsType, strings.TrimSuffix(plain, "--B--\r\n"), ErrUnreadable},
		{partsType, parts("name=user\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\nböb"), ErrNotText},
		{partsType, plain + plain, ErrUnreadable},
		{partsType, parts("name=x\r\n\r\n1\n--B\nContent-Disposition: form-data; name=user\n\nb"), ErrUnreadable},
		{partsType, parts("name=x; name=user\r\n\r\na"), ErrUnreadable},
		{partsType, parts("name=user; name*=utf-8''x\r\n\r\na"), ErrUnreadable},
		{partsType, parts("name=user; filename=\"\"\r\n\r\na"), ErrNotText},
		{partsType, parts("name=user\r\nContent-Transfer-Encoding: base64\r\n\r\nYQ=="), ErrNotText},
	} {
		if _, err := find(c.kind, c.data, "user"); !errors.Is(err, c.want) {
			t.Errorf("%s, %.80q: got %v, want %v", c.kind, c.data, err, c.want)
		}
	}
	for _, header := range []http.Header{
		{"Content-Type": {formType}, "Content-Encoding": {"gzip"}},
		{"Content-Type": {formType, jsonType}},
	} {
		if _, err := Read(header, new(io.NopCloser(strings.NewReader("user=a"))), 100); !errors.Is(err, ErrUnreadable) {
			t.Errorf("%v: got %v", header, err)
		}
	}
}

func TestABrokenBodyStaysBroken(t *testing.T) {
	body := io.NopCloser(iotest.TimeoutReader(strings.NewReader("user=a")))
	if _, err := Read(nil, &body, 100); !errors.Is(err, ErrUnreadable) {
		t.Errorf("Read: %v", err)
	}
	if data, err := io.ReadAll(body); string(data) != "user=a" || !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("afterwards: %q, %v", data, err)
	}
}

// Any value that the standard library finds in a form is found here too.
func FuzzFind(f *testing.F) {
	for _, seed := range []string{"user=a&b=%zz;user=c", `{"user":{"a":1}}`, parts("name=user\r\n\r\na")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		_, _ = find(jsonType, data, "user.a")
		_, _ = find(partsType, data, "user")
		found, err := find(formType, data, "user")
		standard, _ := url.ParseQuery(data)
		for _, value := range standard["user"] {
			if err == nil && !slices.ContainsFunc(found, func(f Field) bool { return f.Value == value && f.Exact }) {
				t.Fatalf("%q is not among %v", value, found)
			}
		}
	})
}
