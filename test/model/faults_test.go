package model

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
)

// Each test here is a fault that the engine must rule out. The oracle watches them all, so they assert only what it cannot know.

var pair = setup{clusters: 2, processes: 1, window: 1, maxRepairs: 2, watchLag: time.Millisecond}

// scenario runs a script on the first cluster of a world that Remora knows.
func scenario(t *testing.T, name string, s setup, script func(*world, *cluster)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		run(t, s, func(w *world) {
			w.start()
			script(w, w.all[0])
		})
	})
}

func (w *world) expect(holds bool, what string) {
	if w.t.Helper(); !holds {
		w.t.Fatal("expected " + what)
	}
}

func (c *cluster) has(action v1alpha1.Action, outcome v1alpha1.Outcome) bool {
	return slices.ContainsFunc(c.ledger.status.Repairs, func(r v1alpha1.Repair) bool { return r.Action == action && r.Outcome == outcome })
}

func (c *cluster) writesOf(action v1alpha1.Action) int {
	return c.ledger.count(func(e entry) bool { return e.repair.Action == action })
}

func TestALostWrite(t *testing.T) {
	crashesBefore := fault{"meets a crash", func(r *request) { crashes.do(r); r.lands = false }}
	for _, f := range []fault{raced, fails, crashesBefore} {
		scenario(t, "the restart "+f.name, alone, func(w *world, c *cluster) {
			w.at(2, repairWrite, f)
			c.suffer(secretGarbled)
			starts := c.child.starts
			w.finish()
			w.expect(c.child.starts == starts+1 && c.has(v1alpha1.CorrectAgent, v1alpha1.OutcomeConfirmed), "one restart, and a confirmed repair")
		})
	}
	scenario(t, "the pod is younger than the repair, and older than the edit of its Secret", alone, func(w *world, c *cluster) {
		edit := w.at(1, repairWrite, fails)
		edit.times = 1000
		c.suffer(secretGarbled)
		w.wait(time.Minute)
		c.suffer(secretGarbled)
		edit.times = 0
		w.at(2, repairWrite, fails)
	})
}

func TestAFalseRecord(t *testing.T) {
	scenario(t, "a person mends what Remora could not", alone, func(w *world, c *cluster) {
		w.at(1, repairWrite, fails).times = 1000
		c.suffer(featuresBroken)
		w.wait(time.Minute)
		c.suffer(mendedByHand)
		w.finish()
		w.expect(!c.has(v1alpha1.CorrectAgent, v1alpha1.OutcomeConfirmed), "no confirmed repair")
	})
	scenario(t, "another repair writes the object of a write that failed", alone, func(w *world, c *cluster) {
		w.at(1, repairWrite, fails)
		w.at(1, repairWrite, meets(scaledDown))
		c.suffer(featuresBroken)
	})
	scenario(t, "an earlier repair made the object of a create whose answer is lost", alone, func(w *world, c *cluster) {
		c.suffer(takenOver)
		w.finish()
		w.at(1, repairWrite, answerLost)
		c.suffer(takenOver)
	})
	scenario(t, "the image takes six minutes", alone, func(w *world, c *cluster) {
		c.suffer(slowPull.lasts(time.Minute), namespaceDeleted)
		w.finish()
		w.expect(c.has(v1alpha1.RestoreObjects, v1alpha1.OutcomeConfirmed), "a confirmed repair")
	})
}

func TestAWriteOnLeaveThatWasWithdrawn(t *testing.T) {
	t.Run("the kubeconfig is corrected during the download", func(t *testing.T) {
		run(t, pair, func(w *world) {
			// Nothing tells the two children apart: neither has an agent, and Rancher has no CA on record.
			c, sibling := w.all[0], w.all[1]
			c.suffer(namespaceDeleted)
			sibling.suffer(namespaceDeleted, paused.lasts(10*time.Minute))
			w.wait(time.Minute)
			edit(w.management, "", c.id, func(r *rancherv3.Cluster) { r.Status.CACert = "" })
			c.misled++
			c.publish()
			w.downloading = &event{"kubeconfig corrected", func(c *cluster) { c.misled--; c.publish() }}
			w.start()
			w.expect(w.downloading == nil, "a download")
		})
	})
	for _, s := range []spell{paused, held, onlyObserved, misled, noDefaults} {
		scenario(t, s.name+" among the finalizers", pair, func(w *world, c *cluster) {
			w.at(1, repairWrite, meets(s.lasts(10*time.Minute)))
			c.suffer(namespaceStuck)
			w.wait(5 * time.Minute)
			w.expect(len(c.ledger.made) <= 2, "only the writes that began before the watch told")
		})
	}
	for k, name := range []string{"Ctrl-C before the first write", "Ctrl-C during it"} {
		scenario(t, name, alone, func(w *world, c *cluster) {
			w.at(k+1, anyWrite, interrupted)
			c.suffer(namespaceDeleted)
			w.wait(brief - time.Second)
			w.expect(len(w.running) == 0 && len(c.ledger.made) == k, "only the write that was under way")
		})
	}
}

func TestMemoryOfTheWrongChild(t *testing.T) {
	for name, known := range map[string]bool{"after a first look at our own": true, "at the first look": false} {
		t.Run(name, func(t *testing.T) {
			run(t, pair, func(w *world) {
				c := w.all[0]
				if known {
					w.start()
				}
				c.suffer(namespaceDeleted, misled.lasts(2*brief))
				if !known {
					w.start()
				}
				w.finish()
				w.expect(!c.ledger.status.Foreign && c.has(v1alpha1.RestoreObjects, v1alpha1.OutcomeConfirmed), "a plain restore")
			})
		})
	}
}

func TestALimitThatIsNotKept(t *testing.T) {
	scenario(t, "max-repairs while results cannot be stored", pair, func(w *world, c *cluster) {
		w.at(1, func(r *request) bool { return r.isRecord() && r.pass.announced != nil }, fails).times = 1000
		c.suffer(reverted.lasts(10 * time.Minute))
		w.wait(10 * time.Minute)
		w.expect(c.writesOf(v1alpha1.CorrectAgent) == w.maxRepairs, "as many corrections as the limit")
		w.traps = nil
	})
	threeProcesses := setup{clusters: 3, processes: 3, window: 1, maxRepairs: 2, watchLag: time.Second}
	scenario(t, "the window among three processes", threeProcesses, func(w *world, _ *cluster) {
		for _, c := range w.all {
			c.suffer(slowPull.lasts(time.Minute), featuresBroken)
			c.child.stopPods(func(*pod) bool { return true }) // Else the correction would return to the old pod, with no pull.
		}
		w.wait(4 * time.Minute)
		changed := slices.DeleteFunc(slices.Clone(w.all), func(c *cluster) bool { return len(c.ledger.made) == 0 })
		w.expect(len(changed) == 1, "one changed cluster")
	})
}

func TestABrakeThatPunishesBystanders(t *testing.T) {
	scenario(t, "others revert their repairs", setup{clusters: 3, processes: 1, window: 1, maxRepairs: 2}, func(w *world, c *cluster) {
		for _, other := range w.all[1:] {
			other.suffer(reverted.lasts(5 * time.Minute))
		}
		w.wait(time.Minute)
		c.suffer(featuresBroken)
		w.expect(w.await(2*time.Minute, c.done), "the bystander to be repaired at once")
	})
}

func TestARepairThatNeverEnds(t *testing.T) {
	scenario(t, "the foreign agent is gone, and a Secret of ours is left", alone, func(w *world, c *cluster) {
		c.suffer(takenOverAndLeft)
		w.wait(2 * brief)
		w.expect(c.child.agent() == nil && len(c.child.all(cattleSystem, &corev1.SecretList{})) == 1, "no agent, and one Secret")
		w.finish()
		w.expect(w.downloads == 1 && c.has(v1alpha1.RepointAgent, v1alpha1.OutcomeConfirmed), "one download, and a confirmed repair")
	})
}

func TestHistoryThatOutlivesItsUse(t *testing.T) {
	scenario(t, "a second takeover", alone, func(w *world, c *cluster) {
		for range 2 {
			c.suffer(takenOver)
			w.finish()
		}
		w.expect(c.writesOf(v1alpha1.RequestRancherRedeploy) == 2, "a redeploy after each")
	})
	scenario(t, "a takeover just after the redeploy", alone, func(w *world, c *cluster) {
		c.suffer(takenOver)
		w.await(time.Minute, func() bool { return c.writesOf(v1alpha1.RequestRancherRedeploy) > 0 && c.healthy() })
		c.suffer(takenOver)
		w.expect(w.await(2*time.Minute, c.done), "a second redeploy at once")
	})
	scenario(t, "the agent that was taken back is deleted before its redeploy", alone, func(w *world, c *cluster) {
		c.suffer(denied(v1alpha1.RequestRancherRedeploy).lasts(time.Minute), takenOver)
		w.wait(30 * time.Second)
		c.suffer(namespaceDeleted)
		w.finish()
		w.expect(c.writesOf(v1alpha1.RequestRancherRedeploy) == 0, "no redeploy")
	})
	scenario(t, "the one request for an upgrade fails, and Rancher writes its cluster", alone, func(w *world, c *cluster) {
		w.at(1, repairWrite, fails)
		w.at(1, repairWrite, raced)
		c.suffer(leftBehind)
	})
	scenario(t, "a reverted repair", alone, func(w *world, c *cluster) {
		c.suffer(reverted.lasts(brief))
		w.wait(2 * brief)
		c.suffer(mendedByHand)
		w.expect(c.has(v1alpha1.CorrectAgent, v1alpha1.OutcomeReverted), "a reverted repair")
	})
	for name, tc := range map[string]struct {
		first  []event
		second event
		undoes bool
	}{
		"a restored object goes again":   {[]event{secretDeleted}, secretDeleted, true},
		"the second of two goes again":   {[]event{accountDeleted, secretDeleted}, secretDeleted, true},
		"another goes after the restore": {[]event{secretDeleted}, accountDeleted, false},
	} {
		scenario(t, name, alone, func(w *world, c *cluster) {
			c.suffer(tc.first...)
			w.expect(w.await(time.Minute, func() bool { return c.has(v1alpha1.RestoreObjects, v1alpha1.OutcomeApplied) }), "a restore")
			c.suffer(tc.second)
			w.finish()
			w.expect(c.has(v1alpha1.RestoreObjects, v1alpha1.OutcomeReverted) == tc.undoes, "a revert only if what it made went again")
		})
	}
}

func TestOneRepairCostsOneStart(t *testing.T) {
	for name, tc := range map[string]struct {
		damage  event
		tainted bool
	}{
		"a restore":                        {namespaceDeleted, false},
		"also on a tainted control plane":  {namespaceDeleted, true},
		"the completion of Turtles' agent": {recreatedByTurtles, true},
	} {
		s := alone
		s.tainted = tc.tainted
		scenario(t, name, s, func(w *world, c *cluster) {
			starts := c.child.starts
			c.suffer(tc.damage)
			w.finish()
			w.expect(c.writesOf(v1alpha1.RequestRancherRedeploy) == 0 && c.child.starts == starts+1, "one start, and no redeploy")
		})
	}
}
