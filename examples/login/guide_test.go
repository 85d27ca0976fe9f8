package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

const guide = "docs/guides/login.md"

// site is the guide's programs, on free ports and in a folder of their own.
type site struct {
	*testing.T
	folder, weir, nginx string
	ports               *strings.Replacer
	env                 []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T) *site {
	t.Parallel()
	testenv.Program(t, "curl", "apt-get install curl")
	app := httptest.NewServer(newApp())
	t.Cleanup(app.Close)
	s := &site{T: t, folder: t.TempDir(), weir: testenv.FreeAddr(t), nginx: testenv.FreeAddr(t)}
	s.ports = strings.NewReplacer("127.0.0.1:3000", app.Listener.Addr().String(), "127.0.0.1:8080", s.weir, "127.0.0.1:8082", testenv.FreeAddr(t), "127.0.0.1:8000", s.nginx)
	s.env = append(os.Environ(), "HOME="+s.folder, "XDG_STATE_HOME="+t.TempDir(), "TMPDIR="+s.folder, "no_proxy=*")
	must(t, os.Symlink(binarytest.Path(t), filepath.Join(s.folder, "weir")))
	must(t, os.MkdirAll(filepath.Join(s.folder, "examples/login"), 0o700))
	for _, name := range []string{"weir.yaml", "weir-behind-nginx.yaml", "nginx.conf"} {
		text := s.ports.Replace(docstest.Text(t, "examples/login/"+name))
		must(t, os.WriteFile(filepath.Join(s.folder, "examples/login", name), []byte(text), 0o600))
	}
	return s
}

func (s *site) shell(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", s.ports.Replace(line))
	cmd.Dir, cmd.Env = s.folder, s.env
	return cmd
}

// start runs a server by the guide's own line.
func (s *site) start(line, address string) {
	if !strings.Contains(docstest.Text(s, guide), "\n"+line+"\n") {
		s.Fatalf("the guide does not run %s", line)
	}
	testenv.Start(s, s.shell("exec "+line)).WaitListening(s, address)
}

// follow runs the guide's commands that are for nginx, or else the others. In what the
// guide shows them print, "..." stands for any text.
func (s *site) follow(behindNginx bool) {
	for _, command := range docstest.Commands(s, guide, "") {
		if strings.Contains(command.Args, ":8000") != behindNginx {
			continue
		}
		output, err := s.shell(command.Args).CombinedOutput()
		pattern := strings.ReplaceAll(regexp.QuoteMeta(s.ports.Replace(command.Output)), `\.\.\.`, ".*")
		if err != nil || !regexp.MustCompile("(?s)^"+pattern+"$").Match(output) {
			s.Errorf("%s: %v\n%s\nwant:\n%s", command.Args, err, output, command.Output)
		}
	}
}

func TestGuideShowsTheFilesAsTheyAre(t *testing.T) {
	for name, language := range map[string]string{"weir.yaml": "yaml", "nginx.conf": "nginx"} {
		shown, file := strings.Fields(docstest.Blocks(t, guide, language)[0]), strings.Fields(docstest.Text(t, "examples/login/"+name))
		if !strings.Contains(strings.Join(file, " "), strings.Join(shown, " ")) {
			t.Errorf("the guide's copy of %s differs", name)
		}
	}
}

func TestGuide(t *testing.T) {
	s := newSite(t)
	s.start("./weir serve --config examples/login/weir.yaml", s.weir)
	s.follow(false)
}

func TestGuideBehindNginx(t *testing.T) {
	s := newSite(t)
	testenv.Program(t, "nginx", "apt-get install nginx")
	s.start("./weir serve --config examples/login/weir-behind-nginx.yaml", s.weir)
	// As one process, nginx leaves no worker behind when it is killed.
	file := filepath.Join(s.folder, "examples/login/nginx.conf")
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, append([]byte("master_process off;\n"), text...), 0o600))
	s.start(`nginx -p "$(mktemp -d)" -c "$PWD/examples/login/nginx.conf" -e stderr -g 'daemon off;'`, s.nginx)
	s.follow(true)

	// Each spelling reaches Weir, which refuses a second name. The app would not.
	for _, path := range []string{"/session", "//session", "/%73ession", "/SESSION", "/session/", "/x/../session", "/session;x"} {
		if status, body := s.post(path, "username=a&username=b&password=c", ""); status != http.StatusBadRequest {
			t.Errorf("%s got %d: %s", path, status, body)
		}
	}
	// A client cannot name another address, which would be spared the delay after three failures.
	for i := range 4 {
		s.post("/session", fmt.Sprint("username=zelda&password=", i), fmt.Sprint("192.0.2.", i+1))
	}
	output, err := s.shell("./weir login explain zelda --config examples/login/weir-behind-nginx.yaml").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "127.0.0.1") || strings.Contains(string(output), "192.0.2.") {
		t.Errorf("%v: %s", err, output)
	}
	if status, _ := s.post("/.weir/challenge", "login=app", ""); status != http.StatusBadRequest {
		t.Errorf("Weir's own pages got %d", status)
	}
}

func (s *site) post(path, form, claimedAddress string) (status int, body string) {
	r, err := http.NewRequest(http.MethodPost, "http://"+s.nginx+path, strings.NewReader(form))
	must(s.T, err)
	r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Forwarded-For": {claimedAddress}}
	response, err := http.DefaultTransport.RoundTrip(r)
	must(s.T, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
