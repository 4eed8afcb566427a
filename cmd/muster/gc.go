package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may gather between collections, in bytes.
const headroom = 96 << 20

// paceCollector sets the heap's growth after each collection, unless GOGC does. Go
// would let it double. A small log then collects many times a second, and scans the
// stack of every connection each time, while a large one wastes hundreds of megabytes
// to put off scanning tables that hold no pointers.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growth(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}

// growth returns the percentage by which a live heap may grow.
func growth(live uint64) int { return int(min(max(100*headroom/(live+1), 25), 1000)) }
