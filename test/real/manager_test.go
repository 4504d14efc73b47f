package realtest

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// manager is a `remora manager` process.
type manager struct {
	cmd   *exec.Cmd
	log   strings.Builder
	ended chan struct{}
}

// startManager runs Remora for this Cluster alone, unless it runs.
func (p *play) startManager(flags ...string) {
	if p.manager != nil {
		return
	}
	args := []string{
		"manager", "--health-addr=0", "--diagnostics-address=0", "--confirm-after=" + p.lag.String(),
		"--allow=RestorePermissions,RedeployFleetAgent",
	}
	// These come last, so that no flag of the caller's widens them.
	scope := []string{"--watch-filter=" + p.shard}
	if !p.enrolls {
		scope = append(scope, "--namespace="+p.key.Namespace)
	}

	m := &manager{cmd: exec.CommandContext(p.ctx, p.remora, slices.Concat(args, flags, p.managerFlags, scope)...), ended: make(chan struct{})}
	m.cmd.Env, m.cmd.Stdout, m.cmd.Stderr = append(os.Environ(), "KUBECONFIG="+p.kubeconfig), &m.log, &m.log
	p.must(m.cmd.Start())
	p.record.note("suite: the manager starts")
	p.manager = m
	go func() {
		defer close(m.ended)
		_ = m.cmd.Wait() // ProcessState has the result.
	}()
}

func (t *target) managerEnded() bool {
	if t.manager == nil {
		return false
	}
	select {
	case <-t.manager.ended:
		return true
	default:
		return false
	}
}

func (t *target) stopManager(test *testing.T) {
	m := t.manager
	if m == nil {
		return
	}
	t.manager = nil
	_ = m.cmd.Process.Kill() // It may have ended already.
	<-m.ended
	log := m.log.String()
	if m.cmd.ProcessState.Exited() {
		test.Errorf("the manager ended by itself: %s", m.cmd.ProcessState)
	}
	if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
		test.Errorf("the manager has a data race:%.4000s", race)
	}
	if test.Failed() {
		test.Logf("The end of the manager's log:\n%s", log[max(0, len(log)-3000):])
	}
}

// forget takes away all that Remora knows of the cluster.
func (p *play) forget() {
	p.must(client.IgnoreNotFound(p.management.Delete(p.ctx, p.rancherImport())))
}
