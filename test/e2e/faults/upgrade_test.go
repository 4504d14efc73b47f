package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/tools"
)

// released is the last release whose RancherImports have another form.
const released = "c5313f5"

// buildReleased builds that release from the repository's history.
func buildReleased(t *testing.T, s *labtest.Scenario) string {
	module, err := tools.ModuleDir(t.Context(), "")
	s.Must(err)
	dir := t.TempDir()
	run := func(in, program string, args ...string) error {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = in
		_, err := tools.Output(cmd)
		return err
	}
	if err := run(module, "git", "archive", "--output", filepath.Join(dir, "source.tar"), released); err != nil {
		t.Skipf("this checkout has no history: %v", err)
	}
	s.Must(run(dir, "tar", "-xf", "source.tar"))
	s.Must(run(dir, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "remora", "./cmd/remora"))
	return filepath.Join(dir, "remora")
}

// Cluster n of a kind of damage loses its nth write and all after it, in the child and in the management
// cluster. When the released manager is then killed, each is as a crash at that point would have left it, so one
// kill tries every position. More clusters are added until one of each kind has finished untouched.
func TestWhatTheLastReleaseLeftAtAnyWriteIsFinished(t *testing.T) {
	t.Parallel()
	s, ctx := labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	cuts := &cuts{}
	old := lab.ManagerOptions{
		Binary: buildReleased(t, s),
		Kubeconfig: proxy(t, s, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/rancherimports/") {
				body, _ := io.ReadAll(r.Body)
				if err := yaml.UnmarshalStrict(body, &v1alpha1.RancherImport{}); err != nil && r.Context().Err() == nil {
					t.Errorf("a RancherImport of %s does not open whole: %v", released, err)
				}
				r.Body = io.NopCloser(bytes.NewReader(body))
			}
			return cuts.intercept(w, r)
		}),
		// Unfinished repairs would fill the window.
		Args: []string{"--confirm-after=1s", "--repair-window=1000", "--allow=RecreateImmutable", "--stuck-after=2s"},
	}

	const positionsPerRound = 10
	pending := []damage{
		{"cattle-system is gone", (*rig.Member).Wipe},
		{"the features are gone", unsetFeatures},
		{"the token is stale", spoilToken},
		{"a webhook has outlived cattle-system", orphanWebhooks},
		{"Rancher's finalizers hold cattle-system", holdNamespace},
		{"a binding refers to another role", rebind},
	}
	for first := 1; len(pending) > 0; first += positionsPerRound {
		manager := s.StartManagerWith(old)
		members, err := fleet.Grow(ctx, len(pending)*positionsPerRound, lab.ClusterOptions{Namespace: s.Namespace})
		s.Must(err)
		s.Must(fleet.Settle(ctx, members))
		var round []*cut
		for i, m := range members {
			c := cuts.add(m, pending[i/positionsPerRound], first+i%positionsPerRound)
			round = append(round, c)
			s.Must(c.damage.do(m))
		}
		for _, c := range round {
			s.Must(rig.Until(ctx, []*rig.Member{c.Member}, func(*rig.Member) error { return c.stoppedOrDone(ctx, s) }))
		}
		manager.Kill()
		cuts.lift()
		manager = s.StartManager(old.Args...)
		s.Must(fleet.WaitStatus(ctx, members, "a repair", func(status v1alpha1.RancherImportStatus) bool { return len(status.Repairs) > 0 }))
		s.Must(fleet.Settle(ctx, members))
		manager.Kill()

		for _, c := range round {
			if c.lost == "" {
				pending = slices.DeleteFunc(pending, func(d damage) bool { return d.name == c.damage.name })
				continue
			}
			status, err := labtest.ReadStatus(ctx, s.Lab, c.Cluster)
			s.Must(err)
			t.Run(fmt.Sprintf("%s, before write %d, %s", c.damage.name, c.position, c.lost), func(t *testing.T) {
				g := NewWithT(t)
				g.Expect(c.Activity().Rollouts).To(BeNumerically("<=", 1), "the agent is restarted once at most")
				g.Expect(c.Rancher.Deploys()).To(BeNumerically("<=", 2), "Rancher redeploys once at most")
				g.Expect(status.Repairs).To(And(Not(BeEmpty()), HaveEach(HaveField("Outcome", v1alpha1.OutcomeConfirmed))))
				g.Expect(status.Findings).To(BeEmpty())
			})
		}
	}
}
