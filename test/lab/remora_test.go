package lab_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

func TestRunnerPassesFlagsAndSurvivesRestarts(t *testing.T) {
	g, s := NewWithT(t), labtest.Shared(t)
	script := filepath.Join(t.TempDir(), "remora")
	s.Must(os.WriteFile(script, []byte("#!/bin/sh\necho \"$GREETING $*\"\n[ \"$1\" = manager ] && exec sleep 600\nexit 2\n"), 0o700))
	t.Setenv("REMORA_BIN", script)

	g.Expect(s.Remora("check", "-A")).To(Equal(lab.Result{Stdout: " check -A\n", ExitCode: 2}))

	manager := s.StartManagerWith(lab.ManagerOptions{Args: []string{"--read-only"}, Env: []string{"GREETING=hello"}})
	g.Eventually(manager.Log).Should(And(HavePrefix("hello manager --kubeconfig="), HaveSuffix("--namespace="+s.Namespace+" --read-only\n")))
	manager.Kill()
	g.Expect(manager.Running()).To(BeFalse())
	s.Must(manager.Restart())
	g.Eventually(func() int { return strings.Count(manager.Log(), "hello") }).Should(Equal(2))
	manager.Stop()
	g.Expect(manager.Running()).To(BeFalse())
}
