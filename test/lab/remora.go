package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/remora/remora/test/lab/internal/proc"
	"github.com/remora/remora/test/lab/tools"
)

// Binary returns the path of remora: REMORA_BIN, or ./cmd/remora, built on the first call.
func (p *Pool) Binary(ctx context.Context) (string, error) {
	if path := os.Getenv("REMORA_BIN"); path != "" {
		return filepath.Abs(path)
	}
	p.build.Do(func() {
		// Later callers share the result, so the first one's end must not spoil it.
		ctx := context.WithoutCancel(ctx)
		p.binary = filepath.Join(p.Dir, "remora")
		build := exec.CommandContext(ctx, "go", "build", raceFlag, "-buildvcs=false", "-ldflags=-s -w", "-o", p.binary, "./cmd/remora")
		if build.Dir, p.buildErr = tools.ModuleDir(ctx, ""); p.buildErr == nil {
			_, p.buildErr = tools.Output(build)
		}
	})
	return p.binary, p.buildErr
}

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Remora runs a command against the management cluster. An exit code other than 0 is not an error.
func (l *Lab) Remora(ctx context.Context, args ...string) (Result, error) {
	cmd, err := l.Command(ctx, args...)
	if err != nil {
		return Result{}, err
	}
	return Run(cmd)
}

// Command prepares a remora command with KUBECONFIG set, for callers who add input or variables before Run.
func (l *Lab) Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	binary, err := l.Pool.Binary(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, err = l.environment()
	return cmd, err
}

// Run runs a command to its end. An exit code other than 0 is not an error.
func Run(cmd *exec.Cmd) (Result, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Exited() {
		err = nil
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}

// environment leaves out the caller's proxy and cluster, so that Remora sees only the lab.
func (l *Lab) environment() ([]string, error) {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "KUBERNETES_")
	})
	env = append(env, "KUBECONFIG="+l.Kubeconfig)
	if l.Rancher == nil || !l.options.Rancher.PublicCA {
		return env, nil
	}
	roots := filepath.Join(l.Management.Dir, "roots-"+rand.String(8)+".crt")
	return append(env, "SSL_CERT_FILE="+roots), os.WriteFile(roots, l.Rancher.CA(), 0o600)
}

// ManagerOptions configure a manager.
type ManagerOptions struct {
	// Args follow the lab's own flags, and so can override them. Env entries are NAME=value.
	Args, Env []string
	// Kubeconfig is a path and defaults to Lab.Kubeconfig. See Lab.ServiceAccountKubeconfig.
	Kubeconfig string
	// Binary is a path and defaults to Pool.Binary.
	Binary string
}

// Manager is a `remora manager` process.
type Manager struct {
	// LogFile has the output of all its runs.
	LogFile string

	binary    string
	args, env []string

	mu      sync.Mutex
	process *proc.Process
}

// StartManager starts a manager without listeners. It does not wait for it to do anything.
func (l *Lab) StartManager(ctx context.Context, options ManagerOptions) (*Manager, error) {
	cmd, err := l.Command(ctx)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		LogFile: filepath.Join(l.Management.Dir, "remora-"+rand.String(8)+".log"),
		binary:  cmp.Or(options.Binary, cmd.Path), env: append(cmd.Env, options.Env...),
		args: append([]string{
			"manager", "--kubeconfig=" + cmp.Or(options.Kubeconfig, l.Kubeconfig), "--health-addr=0", "--diagnostics-address=0",
		}, options.Args...),
	}
	l.onClose(m.Kill)
	return m, m.Restart()
}

// ServiceAccountKubeconfig returns the path of a management kubeconfig with only that account's rights.
// The audit log knows it as kube.ServiceAccountUser.
func (l *Lab) ServiceAccountKubeconfig(namespace, name string) (string, error) {
	return l.Management.KubeconfigFile(l.Management.ServiceAccountConfig(namespace, name))
}

// FreeAddress returns an unused loopback address, for --health-addr or --diagnostics-address.
func FreeAddress() (string, error) {
	port, err := proc.FreePort()
	return fmt.Sprintf("127.0.0.1:%d", port), err
}

// Restart kills the manager if it runs, and starts it again.
func (m *Manager) Restart() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.process.Kill()
	m.process, err = proc.Start(m.LogFile, m.env, m.binary, m.args...)
	return err
}

// Kill ends the manager as a crash would.
func (m *Manager) Kill() { m.current().Kill() }

// Stop asks the manager to end, kills it after 30 seconds, and returns its exit code.
func (m *Manager) Stop() int {
	process := m.current()
	process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(30*time.Second, process.Kill).Stop()
	return process.ExitCode()
}

// Running says whether the process is alive.
func (m *Manager) Running() bool { return m.current().Running() }

// PID returns the ID of the latest process.
func (m *Manager) PID() int { return m.current().PID() }

// Log returns all that the manager has printed.
func (m *Manager) Log() string {
	log, err := os.ReadFile(m.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (m *Manager) current() *proc.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process
}
