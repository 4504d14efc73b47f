package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// GoTool builds a tool that hack/go.mod names, and returns its path in Go's build cache.
func GoTool(ctx context.Context, name string) (string, error) {
	module, err := ModuleDir(ctx, "")
	if err != nil {
		return "", err
	}
	return Output(exec.CommandContext(ctx, "go", "-C", filepath.Join(module, "hack"), "tool", "-n", name))
}

// FindDebian returns the path of a program that conda-forge lacks: from PATH, else from a Debian package, which is
// unpacked into the user's cache and not installed. Without apt-get the error is ErrNotFound.
func FindDebian(ctx context.Context, program, debianPackage string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "remora", "debian", debianPackage)
	if _, err := os.Stat(root); err != nil {
		if err := unpackDebian(ctx, debianPackage, root); err != nil {
			return "", fmt.Errorf("fetching %s: %w", program, err)
		}
	}
	if path := programIn(filepath.Join(root, "usr", "bin"), program); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%w: Debian's package %s has no %s here", ErrNotFound, debianPackage, program)
}

// unpackDebian keeps package lists of its own, so that it needs no root.
func unpackDebian(ctx context.Context, debianPackage, root string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("%w: apt-get", ErrNotFound)
	}
	if err := os.MkdirAll(filepath.Dir(root), 0o750); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(root), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	const script = `set -e; mkdir -p lists/partial
apt() { apt-get -q -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; }
apt update; apt download "$1"; dpkg-deb --extract ./*.deb root`
	cmd := exec.CommandContext(ctx, "sh", "-c", script, "sh", debianPackage)
	cmd.Dir = work
	if _, err := Output(cmd); err != nil {
		return err
	}
	// Another process may have been quicker.
	if err := os.Rename(filepath.Join(work, "root"), root); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
