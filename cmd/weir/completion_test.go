package main

import "testing"

func TestShellsCompleteAFlagsValues(t *testing.T) {
	for _, command := range []string{"serve", "simulate", "replay"} {
		operate(t, 0, []string{"__complete", command, "--algorithm", ""}, "sliding\nfixed\ntoken-bucket\n", "NoFileComp")
	}
	operate(t, 0, []string{"__complete", "simulate", "--scenario", ""}, "boundary-fixed\n", "NoFileComp")
}
