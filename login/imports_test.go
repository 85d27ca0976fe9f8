package login_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheGuardKnowsNoHTTP(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if packages := strings.Fields(string(listed)); err != nil || !slices.Contains(packages, "net/netip") || slices.Contains(packages, "net/http") {
		t.Errorf("package login imports %v, %v", packages, err)
	}
}
