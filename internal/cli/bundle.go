package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cli/bundle"
	"github.com/remora/remora/internal/cli/show"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/read"
)

const toStdout = "-"

type bundleFlags struct{ *targetFlags }

func bundleCommand() *cobra.Command {
	f := &bundleFlags{}
	command := &cobra.Command{
		Use:   "bundle [CLUSTER] -o FILE",
		Short: "Pack findings, objects, logs and Events into an archive without credentials",
		Long: "Checks each cluster, and packs what was read, the agents' logs, Events, findings, repairs, policies and versions\n" +
			"into one tar.gz to attach to a ticket. Credentials are taken out, and no cluster is written to.\n\n" +
			"Exit code 0: the archive was written, however the clusters are. 2: it was not.",
		Example: `  remora bundle web -n prod -o web.tar.gz
  remora bundle -A -l env=prod -o prod.tar.gz
  remora bundle --rancher-cluster c-m4x7q --child-kubeconfig eks.yaml -o eks.tar.gz`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.targetFlags = newTargetFlags(command)
	command.Flag("output").Usage = "The tar.gz to create, or - for standard output. Without it: remora-bundle-TIME.tar.gz."
	utilruntime.Must(command.MarkFlagFilename("output", "gz", "tgz"))
	return command
}

// destination takes --output for a file's name, which for the other commands is a format.
func (f *bundleFlags) destination(about bundle.About) (string, error) {
	if err := refuseEmpty(f.flags, "output"); err != nil {
		return "", err
	}
	path := cmp.Or(strings.TrimSpace(f.output), about.Name()+".tar.gz")
	f.output = ""
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, about.Name()+".tar.gz")
	}
	_, missing := os.Lstat(path)
	switch dir, err := os.Stat(filepath.Dir(path)); {
	case path == toStdout && term.IsTerminal(int(os.Stdout.Fd())):
		return "", errors.New("an archive is not written to a terminal; give -o a file's name")
	case path == toStdout:
	case slices.Contains(show.Formats, strings.ToLower(path)):
		return "", fmt.Errorf("-o names the archive here, and no format; try -o %s.tar.gz", about.Name())
	case missing == nil: // It may be the only record of how things were before a repair.
		return "", fmt.Errorf("%s exists, and is not replaced; remove it, or give -o another name", path)
	case err != nil || !dir.IsDir():
		return "", fmt.Errorf("-o: there is no directory %s", filepath.Dir(path))
	}
	return path, nil
}

func (f *bundleFlags) run(command *cobra.Command, args []string) error {
	about := bundle.About{Time: time.Now(), Remora: command.Root().Version}
	path, err := f.destination(about)
	if err != nil {
		return err
	}
	in, err := f.parse(args)
	if err != nil {
		return err
	}
	ctx, release := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer release()
	s, err := f.open(ctx, in, command.CommandPath())
	if err != nil {
		return err
	}
	switch about.Selection = "the clusters " + in.String(); {
	case len(s.jobs) == 0:
		return fmt.Errorf("there are no %s, so no archive was written", s.sought(in))
	case in.name != "" || f.rancherCluster != "":
		about.Selection = strings.TrimPrefix(s.jobs[0].Target.Key().String(), "/")
	}
	about.ClusterAPI, about.Kubernetes = string(s.version), kubernetesVersion(s.cache.Config, f.timeout)

	dir := filepath.Dir(path)
	if path == toStdout {
		dir = os.TempDir()
	}
	b, err := bundle.New(about, s.engine.Management, f.timeout, dir)
	if err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	defer b.Close()
	var gaps int
	if err = s.gather(ctx, b, show.NewProgress(command.ErrOrStderr(), "Gathering", len(s.jobs))); err == nil {
		err = writeWhole(path, command.OutOrStdout(), func(to io.Writer) (err error) {
			gaps, err = b.Write(ctx, to)
			return cmp.Or(err, ctx.Err())
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted, so no archive was written")
	case err != nil:
		return fmt.Errorf("writing %s: %w", path, err)
	case path == toStdout:
		path = "the archive"
	}
	note := fmt.Sprintf("Wrote %s, with %s. Start at its SUMMARY.txt", path, show.Count(len(s.jobs), "cluster"))
	if gaps > 0 {
		note += ", which also lists " + show.Count(gaps, "thing") + " that could not be read"
	}
	_, err = fmt.Fprintln(command.ErrOrStderr(), note+".")
	return err
}

func (s *session) gather(ctx context.Context, b *bundle.Bundle, progress *show.Progress) error {
	defer progress.Clear()
	clusters, going := errgroup.WithContext(ctx)
	clusters.SetLimit(s.concurrency)
	for _, j := range s.jobs {
		clusters.Go(func() error {
			if err := going.Err(); err != nil {
				return err
			}
			defer progress.Step()
			defer j.Target.Disconnect()
			return b.Add(going, j.Target, func(ctx context.Context) v1alpha1.RancherImport {
				s.pass(ctx, j, engine.Look)
				return verdict(j)
			})
		})
	}
	return cmp.Or(clusters.Wait(), ctx.Err())
}

func kubernetesVersion(config *rest.Config, timeout time.Duration) read.Result[string] {
	config = rest.CopyConfig(config)
	config.Timeout = timeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return read.Failed[string](err)
	}
	info, err := server.ServerVersion()
	if err != nil {
		return read.Failed[string](err)
	}
	return read.Found(info.GitVersion)
}

// writeWhole gives a file its name only once it is complete. Only its owner may read it.
func writeWhole(path string, stdout io.Writer, write func(io.Writer) error) error {
	if path == toStdout {
		return write(stdout)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".remora-bundle-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
