package soak

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

var (
	clusters  = flag.Int("clusters", 0, "Simulated children. The soak runs only if this is set.")
	duration  = flag.Duration("duration", 10*time.Minute, "How long to go on starting faults.")
	roundTrip = flag.Duration("round-trip", 50*time.Millisecond, "Round-trip time to a simulated child.")
	seed      = flag.Uint64("seed", 1, "Decides the order of the faults and their victims.")
)

func TestMain(m *testing.M) { labtest.Main(m) }

// TestSoak spends a fifth of its time on changes of leader. One process then has to live through the rest.
func TestSoak(t *testing.T) {
	if *clusters == 0 {
		t.Skip("run it with `make soak`")
	}
	s, ctx, random := labtest.Own(t, lab.Options{}), t.Context(), rand.New(rand.NewPCG(*seed, 1))
	run, err := Start(ctx, s.Lab, *clusters, *roundTrip, *seed)
	s.Must(err)
	defer run.Close()

	// Each kind of fault comes once, however short the time, before any comes again.
	strike := func(faults []Fault, span time.Duration) {
		for round, end := 0, time.Now().Add(span); ; round++ {
			for _, i := range random.Perm(len(faults)) {
				started := time.Now()
				if round > 0 && started.After(end) {
					return
				}
				s.Must(run.Strike(ctx, faults[i]))
				peak, _ := rig.PeakResident(run.manager.PID()) // It needs Linux.
				t.Logf("%s: healthy after %s; peak resident so far %.0f MiB", faults[i].Name, time.Since(started).Round(time.Second), peak)
			}
		}
	}
	s.Must(run.Begin(ctx, true))
	strike(LeaderFaults, *duration/5)
	s.Must(run.Begin(ctx, false))
	strike(Faults, *duration*4/5)
	summary, err := run.Finish(ctx)
	t.Log(summary)
	s.Must(err)
}

func TestFindAny(t *testing.T) {
	credentials := []string{"abcdefghijklmnopqrstuvwxyz"}
	for name, tc := range map[string]struct {
		text string
		want int
	}{
		"a token inside a URL is found": {"/import/abcdefghijklmnopqrstuvwxyz_c-1.yaml", 8},
		"so is its start, at the end":   {"is abcdefghijklmnop", 3},
		"so is its base64":              {"token: YWJjZGVmZ2hpamtsbW5vcHFyc3R1dnd4eXo=", 7},
		"other text is not":             {"abcdefgh is the name of a cluster", -1},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(findAny(tc.text, credentials)).To(Equal(tc.want)) })
	}
}
