package redisstore_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/redisstore"
)

// urls gives each URL's error, or "" for a good one. None is connected to.
var urls = map[string]string{
	"redis://127.0.0.1":                     "",
	"REDIS://user:s3cret@[::1]:6379/2":      "",
	"valkeys://127.0.0.1?skip_verify=true":  "",
	"redis://:p@ss:s3cret!$&=+@my_cache.:1": "",
	"unix:///run/redis.sock?db=1":           "",
	"redis://127.0.0.1:26379?addr=127.0.0.1:26380&master_set=main&sentinel_password=s3cret": "",

	"":                                         "must start with",
	"127.0.0.1:6379":                           "must start with",
	"redis":                                    "must start with",
	"s3cret:s3cret@127.0.0.1":                  "must start with",
	"redis://":                                 "no host",
	"redis://:s3cret@":                         "no host",
	"redis://:s3cret/@127.0.0.1":               "percent-encode",
	"redis://:s3cret%@127.0.0.1":               "percent-encode",
	"redis://user:12#s3cret@127.0.0.1":         "percent-encode",
	"redis://user:12?s3cret@127.0.0.1":         "a parameter other than",
	"redis://user:12/s3cret@127.0.0.1":         "database",
	"redis://127.0.0.1/-1":                     "database",
	"redis://127.0.0.1:99999":                  "port",
	"redis://127.0.0.1?password=s3cret":        "a parameter other than",
	"redis://127.0.0.1?skip_verify=true":       "rediss://",
	"rediss://127.0.0.1?ca_file=absent":        "ca_file",
	"rediss://127.0.0.1?cert_file=absent":      "cert_file",
	"rediss://127.0.0.1?ca_file=script.go":     "no PEM",
	"redis://:s3cret^@127.0.0.1":               "percent-encode",
	"redis://127.0.0.1:1,127.0.0.1:2":          "one host",
	"redis://127.0.0.1,127.0.0.2:6379":         "addr=",
	"redis://127.0.0.1,password=s3cret":        "one host",
	"redis://127.0.0.1?addr=:s3cret@[::1]:2":   "one host",
	"redis://[::1]?addr=redis://:s3cret@[::1]": "one host",
	"redis://127.0.0.1?prefix={shop}":          "braces",
	"unix://run/redis.sock":                    "whole path",
}

func TestURLs(t *testing.T) {
	for url, want := range urls {
		err := redisstore.CheckURL(url)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%q: want %q and no password, got %v", url, want, err)
		}
	}
}

func TestDocumentedURLs(t *testing.T) {
	documented := regexp.MustCompile(`(rediss?|unix)://[\w:/][^\x60"\s]+`).FindAllString(docstest.Text(t, "docs/redis.md"), -1)
	if len(documented) < 6 {
		t.Fatal(documented)
	}
	for _, url := range documented {
		if err := redisstore.CheckURL(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func FuzzPasswordStaysOutOfErrors(f *testing.F) {
	for _, around := range []string{"", "/", "?", "#", "%", "@", ":", "12/", "12?a=", " "} {
		f.Add(around, around)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		url := "redis://user:" + before + "s3cret" + after + "@127.0.0.1:6379/0"
		if err := redisstore.CheckURL(url); err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Fatalf("%q: %v", url, err)
		}
	})
}
