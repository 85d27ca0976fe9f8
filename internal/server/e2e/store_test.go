package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestFailingSavesShowInHealthMetricsAndStatus(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), "admin: {listen: $ADMIN, token: a-token-for-this-test}\nlimits: [{name: all, rate: 5/hour}]"))
	health := func() answer { return get(t, "http://"+s.Admin+"/healthz") }
	metrics := func() string { return get(t, "http://"+s.Admin+"/metrics").body }
	contains(t, metrics(), "weir_state_save_failing 0")

	must(t, os.Rename(s.StateDir, s.StateDir+"-away"))
	equal(t, "passes", passes(t, 2, s.URL), 2)
	testenv.Eventually(t, "health to say so", func() bool { return health().body == "degraded: the counts cannot be saved\n" })
	equal(t, "the health's status", health().status, http.StatusOK)
	contains(t, metrics(), "weir_state_save_failing 1")
	contains(t, binarytest.Run(t, "status", "--config", s.Config).Stdout, "saves are failing since", s.StateDir)
	contains(t, binarytest.Run(t, "status", "--config", s.Config, "--json").Stdout, `"save_error"`, `"save_failing_since"`)

	must(t, os.Rename(s.StateDir+"-away", s.StateDir))
	testenv.Eventually(t, "health to recover", func() bool { return health().body == "ok\n" })
	s.Kill()
	s.Start(t)
	equal(t, "passes after a kill", passes(t, 5, s.URL), 3)
}
