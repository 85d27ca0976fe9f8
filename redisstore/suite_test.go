package redisstore_test

import (
	"testing"

	"github.com/weir/weir/internal/redistest"
	"github.com/weir/weir/internal/storetest"
)

func TestSuiteOnRedis(t *testing.T) {
	t.Parallel()
	storetest.Run(t, at(redistest.Start(t).URL()))
}

func TestSuiteOnValkey(t *testing.T) {
	t.Parallel()
	storetest.Run(t, at(redistest.StartValkey(t).URL()))
}

func TestSuiteOnCluster(t *testing.T) {
	t.Parallel()
	storetest.Run(t, at(redistest.StartCluster(t).URL()))
}

func TestLuaAgreesWithGo(t *testing.T) {
	t.Parallel()
	storetest.Agree(t, inMemory, at(redistest.Start(t).URL()))
}
