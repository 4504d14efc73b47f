package rig

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
)

// Manager is a process with Cluster API's secure diagnostics endpoint.
type Manager struct {
	*lab.Manager

	address, token string
}

// Usage is what a manager holds, just after a garbage collection.
type Usage struct {
	// Resident is the process's resident set. Live is its reachable heap and its stacks. Both are in bytes.
	Resident, Live    float64
	Goroutines, Files int
}

// Start starts Remora's manager, with repairs confirmed after a second.
func (f *Fleet) Start(ctx context.Context, options lab.ManagerOptions) (*Manager, error) {
	return f.start(func(diagnostics string) (*lab.Manager, error) {
		options.Args = append([]string{diagnostics, "--confirm-after=1s"}, options.Args...)
		return f.StartManager(ctx, options)
	})
}

// StartOther starts another program that takes --kubeconfig and --diagnostics-address.
func (f *Fleet) StartOther(binary string) (*Manager, error) {
	return f.start(func(diagnostics string) (*lab.Manager, error) {
		return f.StartProgram(binary, "--kubeconfig="+f.Kubeconfig, diagnostics)
	})
}

func (f *Fleet) start(run func(diagnosticsFlag string) (*lab.Manager, error)) (*Manager, error) {
	address, err := lab.FreeAddress()
	if err != nil {
		return nil, err
	}
	process, err := run("--diagnostics-address=" + address)
	if err != nil {
		return nil, err
	}
	return &Manager{Manager: process, address: address, token: f.Management.TokenConfig("observer", kube.Masters).BearerToken}, nil
}

// diagnostics leaves no connection behind. The endpoint's certificate is made up at each start, so nothing can verify it.
var diagnostics = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// Get reads a path of the diagnostics endpoint, such as /debug/pprof/heap. It waits for the endpoint to come up.
func (m *Manager) Get(ctx context.Context, path string) (body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.address+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+m.token)
	err = Poll(ctx, time.Minute, func() error {
		response, err := diagnostics.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("reading %s: %s", path, response.Status)
		}
		body, err = io.ReadAll(response.Body)
		return err
	})
	return body, err
}

// Usage forces two garbage collections, the second for what pools held, and reads the process's metrics.
func (m *Manager) Usage(ctx context.Context) (Usage, error) {
	var metrics []byte
	for _, path := range []string{"/debug/pprof/heap?gc=1", "/debug/pprof/heap?gc=1", "/metrics"} {
		var err error
		if metrics, err = m.Get(ctx, path); err != nil {
			return Usage{}, err
		}
	}
	var errs []error
	value := func(name string) float64 {
		_, rest, _ := strings.Cut(string(metrics), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			errs = append(errs, fmt.Errorf("the metrics lack %s", name))
		}
		return number
	}
	usage := Usage{
		Resident:   value("process_resident_memory_bytes"),
		Live:       value("go_gc_heap_live_bytes") + value("go_memstats_stack_inuse_bytes"),
		Goroutines: int(value("go_goroutines")),
		Files:      int(value("process_open_fds")),
	}
	return usage, errors.Join(errs...)
}

// CPU returns the processor time that a process has used. It needs Linux.
func CPU(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// See proc_pid_stat(5). The times are in hundredths of a second.
	const utime, stime = 11, 12
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, userErr := strconv.Atoi(fields[utime])
	system, systemErr := strconv.Atoi(fields[stime])
	return time.Duration(user+system) * 10 * time.Millisecond, errors.Join(userErr, systemErr)
}

// PeakResident returns the largest resident set that a process has had, in MiB. It needs Linux.
func PeakResident(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, err
}

// Quiet waits for two seconds in which a process uses less than that share of a core.
func Quiet(ctx context.Context, pid int, share float64) error {
	const span = 2 * time.Second
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); {
		before, beforeErr := CPU(pid)
		sleepErr := Sleep(ctx, span)
		after, afterErr := CPU(pid)
		if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil || (after-before).Seconds() < share*span.Seconds() {
			return err
		}
	}
	return errors.New("the process does not come to rest")
}
