package packaging

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

type reference struct{ Name string }

// object has the fields of Kubernetes objects that say how Weir is started.
type object struct {
	Kind     string
	Metadata reference
	Data     map[string]string
	Spec     struct {
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				Containers []container
				Volumes    []volume
			}
		}
	}
}

type volume struct {
	Name      string
	ConfigMap reference `yaml:"configMap"`
}

type container struct {
	Args    []string
	EnvFrom []struct {
		SecretRef reference `yaml:"secretRef"`
	} `yaml:"envFrom"`
	Ports []struct {
		Name          string
		ContainerPort int `yaml:"containerPort"`
	}
	ReadinessProbe struct {
		HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
	} `yaml:"readinessProbe"`
	VolumeMounts []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// release holds rendered objects by "Kind/name".
type release map[string]object

func template(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	helm := testenv.Program(t, "helm", "micromamba install -c conda-forge kubernetes-helm")
	cmd := exec.Command(helm, append([]string{"template", "weir", "helm/weir", "--values", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(values)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func render(t *testing.T, values string, flags ...string) release {
	t.Helper()
	text, err := template(t, values, flags...)
	if err != nil {
		t.Fatal(text)
	}
	r := release{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o object
		if err = decoder.Decode(&o); errors.Is(err, io.EOF) {
			return r
		}
		must(t, err)
		r[o.Kind+"/"+o.Metadata.Name] = o
	}
}

// pod is the binary, started as the Deployment says, with a folder for each mount.
type pod struct {
	*testenv.Process
	root, probe string
	addr        map[string]string // by the port's name
}

// startPod renders the values with free ports on loopback. The secrets are those of weir-secrets.
func startPod(t *testing.T, values string, secrets ...string) *pod {
	t.Helper()
	flags := []string{"--set", "host=127.0.0.1"}
	for _, listener := range []string{"gateway", "api", "envoy", "admin"} {
		flags = append(flags, "--set", listener+".port="+redistest.Port(testenv.FreeAddr(t)))
	}
	r, p := render(t, values, flags...), &pod{root: t.TempDir(), addr: map[string]string{}}
	spec := r["Deployment/weir"].Spec.Template.Spec
	c := spec.Containers[0]

	var moves []string
	for _, mount := range c.VolumeMounts {
		moves = append(moves, " "+mount.MountPath, " "+p.root+mount.MountPath)
	}
	underRoot := strings.NewReplacer(moves...).Replace
	for _, mount := range c.VolumeMounts {
		must(t, os.MkdirAll(p.root+mount.MountPath, 0o700))
		source := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		for name, text := range r["ConfigMap/"+source.ConfigMap.Name].Data {
			must(t, os.WriteFile(filepath.Join(p.root, mount.MountPath, name), []byte(underRoot(text)), 0o400))
		}
	}
	cmd := binarytest.Command(t, strings.Fields(underRoot(strings.Join(c.Args, " ")))...)
	for _, source := range c.EnvFrom {
		if source.SecretRef.Name == "weir-secrets" {
			cmd.Env = append(cmd.Env, secrets...)
		}
		for name, encoded := range r["Secret/"+source.SecretRef.Name].Data {
			value, err := base64.StdEncoding.DecodeString(encoded)
			must(t, err)
			cmd.Env = append(cmd.Env, name+"="+string(value))
		}
	}
	for _, port := range c.Ports {
		p.addr[port.Name] = net.JoinHostPort("127.0.0.1", fmt.Sprint(port.ContainerPort))
	}
	p.probe = "http://" + p.addr[c.ReadinessProbe.HTTPGet.Port] + c.ReadinessProbe.HTTPGet.Path
	p.Process = testenv.Start(t, cmd)
	for _, addr := range p.addr {
		p.WaitListening(t, addr)
	}
	expect(t, http.StatusOK, p.probe, "")
	return p
}

// exec runs a command as kubectl exec does, with the image's environment.
func (p *pod) exec(t *testing.T, args ...string) string {
	t.Helper()
	cmd := binarytest.Command(t, args...)
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+p.root+"/var/lib")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("weir %s: %s", args, output)
	}
	return string(output)
}

// call sends a GET, or a POST if there is a body. A token is sent as a bearer's.
func call(t *testing.T, url, body string, token ...string) (status int, text string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, each := range token {
		request.Header.Set("Authorization", "Bearer "+each)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(read)
}

func expect(t *testing.T, want int, url, body string, token ...string) {
	t.Helper()
	if status, text := call(t, url, body, token...); status != want {
		t.Errorf("%s gave %d %s, want %d", url, status, text, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func guideValues(t *testing.T) []string {
	return docstest.Blocks(t, "docs/guides/kubernetes.md", "yaml")
}

func TestTheGuidesReplicasShareALimitAndDrain(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	values := strings.Replace(guideValues(t)[0], "http://shop:3000", app.URL, 1)
	secrets := []string{"REDIS_URL=" + redistest.Start(t).URL(), "WEIR_SECRET=a-secret-that-is-only-for-this-test"}
	pods := []*pod{startPod(t, values, secrets...), startPod(t, values, secrets...)}
	for n := range 5 {
		expect(t, http.StatusOK, "http://"+pods[n%2].addr["gateway"], "")
	}
	expect(t, http.StatusTooManyRequests, "http://"+pods[1].addr["gateway"], "")
	pods[0].exec(t, "key", "reset", "127.0.0.1")

	must(t, pods[0].Cmd.Process.Signal(syscall.SIGTERM))
	testenv.Eventually(t, "the probe to fail", func() bool {
		status, _ := call(t, pods[0].probe, "")
		return status == http.StatusServiceUnavailable
	})
	expect(t, http.StatusOK, "http://"+pods[0].addr["gateway"], "")
}

func TestTheGuidesDecisionService(t *testing.T) {
	t.Parallel()
	p := startPod(t, guideValues(t)[1]+"secrets: {WEIR_API_TOKEN: the-api-token}\n", "WEIR_ENVOY_TOKEN=the-envoy-token")
	const check = `{"checks":[{"limit":"emails","key":"alice"}]}`
	expect(t, http.StatusUnauthorized, "http://"+p.addr["api"]+"/v1/check", check)
	expect(t, http.StatusOK, "http://"+p.addr["api"]+"/v1/check", check, "the-api-token")
	if shown := p.exec(t, "key", "show", "envoy/edge/remote_address", "192.0.2.7"); !strings.Contains(shown, "100 of 100") {
		t.Errorf("Envoy's limit is not in force:\n%s", shown)
	}
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 2": "several replicas need Redis",
		"{replicaCount: 2, policy: {store: {url: memory}}}":       "several replicas need Redis",
		"{replicaCount: 2, policy: {store: {memory_cap: 64MiB}}}": "several replicas need Redis",
		"policy: {store: 'redis://:hunter2@redis:6379'}":          "holds a password",
		"policy: {store: 'redis://redis:6379'}":                   "needs the secret WEIR_SECRET",
		"policy: {admin: {token: a-literal-token}}":               "policy.admin.token would be in a ConfigMap",
		"api: {enabled: true}":                                    "needs the secret WEIR_API_TOKEN",
		"envoy: {enabled: true}":                                  "needs a descriptor file",
		"policy: {listen: ':80'}":                                 "set gateway.port",
		"policy: {api: {token: '${X}'}}":                          "needs api.enabled",
		"policy: {server: {shutdown_delay: 1min}}":                "shutdown.delaySeconds",
		"replicas: 2": "replicas",
	} {
		if output, err := template(t, values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: want an error with %q, got:\n%s", values, want, output)
		}
	}
}

func TestPodsAreReplacedOnlyForWhatAReloadCannotChange(t *testing.T) {
	t.Parallel()
	hash := func(values string) string {
		return render(t, values)["Deployment/weir"].Spec.Template.Metadata.Annotations["checksum/restart"]
	}
	for values, replaces := range map[string]bool{
		"policy: {limits: [{name: a, rate: 1/s}]}": false,
		"policy: {server: {read_timeout: 5s}}":     true,
		"secrets: {KEY: new}":                      true,
	} {
		if got := hash(values) != hash(""); got != replaces {
			t.Errorf("%s: the pods are replaced: %v", values, got)
		}
	}
}
