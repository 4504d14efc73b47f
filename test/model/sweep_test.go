package model

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var alone = setup{clusters: 1, processes: 1, window: 1, maxRepairs: 3, watchLag: time.Millisecond}

// TestEveryWrite plays each damage once to count the writes of its repair, status writes included, and then
// once for each of those writes and each fault.
func TestEveryWrite(t *testing.T) {
	for _, damage := range damages {
		t.Run(damage.name, func(t *testing.T) {
			s, writes := alone, 0
			s.fleet = strings.HasPrefix(damage.name, "fleet")
			run(t, s, func(w *world) {
				w.start()
				before := w.writes
				w.all[0].suffer(damage)
				w.finish()
				if writes = w.writes - before; len(w.all[0].ledger.made) == 0 {
					w.t.Error("the damage needed no write")
				}
			})
			for k := 1; k <= writes && !t.Failed(); k++ {
				for _, f := range []fault{fails, answerLost, crashes} {
					t.Run(fmt.Sprint(k, " ", f.name), func(t *testing.T) {
						run(t, s, func(w *world) {
							w.start()
							trap := w.at(k, anyWrite, f)
							w.all[0].suffer(damage)
							if w.finish(); trap.times > 0 {
								w.t.Error("the run did not repeat: it had no such write")
							}
						})
					})
				}
			}
		})
	}
}
