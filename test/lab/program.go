package lab

import (
	"errors"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
)

// StartProgram runs another controller than Remora against the management cluster, with just these arguments.
func (l *Lab) StartProgram(binary string, args ...string) (*Manager, error) {
	env, err := l.environment()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		LogFile: filepath.Join(l.Management.Dir, filepath.Base(binary)+"-"+rand.String(8)+".log"),
		binary:  binary, env: env, args: args,
	}
	l.onClose(m.Kill)
	return m, m.Restart()
}

// Race returns the race detector's first report in the log, as an error. The lab builds Remora
// with the detector when it has it itself.
func (m *Manager) Race() error {
	_, report, found := strings.Cut(m.Log(), "WARNING: DATA RACE")
	if !found {
		return nil
	}
	report, _, _ = strings.Cut(report, "==================")
	return errors.New("the manager has a data race:" + report)
}
