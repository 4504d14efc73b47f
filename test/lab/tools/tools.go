// Package tools finds the programs that the lab runs, and installs those that are missing.
package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	kubernetesVersion = "1.34.3"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1"
)

var (
	// ErrNotFound means that a program is not on this machine and cannot be installed.
	ErrNotFound = errors.New("program not found")

	// ErrNoControllerManager means that only API servers can run: nothing would make pods or delete namespaces.
	ErrNoControllerManager = fmt.Errorf("%w: kube-controller-manager (setup-envtest does not ship it); "+
		"install micromamba, or put it in KUBEBUILDER_ASSETS", ErrNotFound)
)

// ControlPlane holds the paths of the Kubernetes programs.
type ControlPlane struct {
	Etcd, APIServer, Kubectl string
	// ControllerManager is empty where the source of the programs has none.
	ControllerManager string
}

// FindControlPlane uses KUBEBUILDER_ASSETS, else micromamba, else setup-envtest.
func FindControlPlane(ctx context.Context) (ControlPlane, error) {
	dir, err := controlPlaneDir(ctx)
	if err != nil {
		return ControlPlane{}, err
	}
	found := ControlPlane{
		Etcd:              programIn(dir, "etcd"),
		APIServer:         programIn(dir, "kube-apiserver"),
		Kubectl:           programIn(dir, "kubectl"),
		ControllerManager: programIn(dir, "kube-controller-manager"),
	}
	if found.Etcd == "" || found.APIServer == "" {
		return ControlPlane{}, fmt.Errorf("%s must hold etcd and kube-apiserver", dir)
	}
	return found, nil
}

func controlPlaneDir(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return dir, nil
	}
	dir, err := Conda(ctx, "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd")
	if !errors.Is(err, ErrNotFound) {
		return dir, err
	}
	minor := kubernetesVersion[:strings.LastIndex(kubernetesVersion, ".")]
	return Output(exec.CommandContext(ctx, "go", "run", setupEnvtest, "use", minor+".x", "-p", "path"))
}

// Find returns the path of a program: from KUBEBUILDER_ASSETS, else PATH, else the given conda-forge
// package. For example Find(ctx, "helm", "kubernetes-helm").
func Find(ctx context.Context, program, condaPackage string) (string, error) {
	if path := programIn(os.Getenv("KUBEBUILDER_ASSETS"), program); path != "" {
		return path, nil
	}
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := Conda(ctx, condaPackage)
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", program, err)
	}
	if path := programIn(dir, program); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("conda-forge package %s has no program %s", condaPackage, program)
}

// Conda installs conda-forge packages into the user's cache, once, and returns their bin directory.
// Several processes may call it at the same time. Without micromamba the error is ErrNotFound.
func Conda(ctx context.Context, packages ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "remora", "conda")
	if err := os.MkdirAll(root, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(root, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", root, err)
	}

	prefix := filepath.Join(root, fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	bin, complete := filepath.Join(prefix, "bin"), filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return bin, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", fmt.Errorf("%w: micromamba", ErrNotFound)
	}
	// An interrupted install leaves a prefix that micromamba refuses to use.
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	args := append([]string{"create", "-y", "-q", "-p", prefix, "-c", "conda-forge"}, packages...)
	if _, err := Output(exec.CommandContext(ctx, "micromamba", args...)); err != nil {
		return "", err
	}
	return bin, os.WriteFile(complete, nil, 0o600)
}

// ModuleDir returns the directory of a Go module that this one requires, or of this one if path is empty.
func ModuleDir(ctx context.Context, path string) (string, error) {
	args := strings.Fields("list -m -f {{.Dir}} " + path)
	dir, err := Output(exec.CommandContext(ctx, "go", args...))
	if err != nil || dir != "" {
		return dir, err
	}
	if _, err := Output(exec.CommandContext(ctx, "go", "mod", "download", path)); err != nil {
		return "", err
	}
	return Output(exec.CommandContext(ctx, "go", args...))
}

// Output runs a command and returns its trimmed output. An error holds what it wrote to stderr.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

func programIn(dir, name string) string {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if dir == "" || err != nil {
		return ""
	}
	if _, err := exec.LookPath(path); err != nil {
		return ""
	}
	return path
}
