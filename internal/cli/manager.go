package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/remora/remora/controllers"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/text"
)

// gcPercent saves a fifth of the manager's memory. Go's default leaves as much room for garbage as the open watches take.
const gcPercent = 50

type managerFlags struct {
	*setupFlags
	providerFlags

	flags      *pflag.FlagSet
	options    controllers.Options
	kubeconfig string
	publish    string
}

func managerCommand() *cobra.Command {
	f := &managerFlags{setupFlags: newSetupFlags()}
	command := &cobra.Command{
		Use:   "manager",
		Short: "Run the controller",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return f.run(signals.SetupSignalHandler()) },
	}
	flags := command.Flags()
	f.flags = flags
	f.addCheckFlags(flags)
	f.addRepairFlags(flags)
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"Kubeconfig of the management cluster. Without it: KUBECONFIG, ~/.kube/config, then the pod's ServiceAccount.")
	flags.StringVar(&f.options.Namespace, "namespace", "", "Cover only the Clusters of this namespace, and no enrolled cluster.")
	flags.StringVar(&f.options.WatchFilter, "watch-filter", "",
		"Cover only the Clusters and RancherClusterAccesses whose label cluster.x-k8s.io/watch-filter has this value.")
	flags.StringVar(&f.mode, "mode", f.mode,
		"Repair, or Observe to report and never write, where no policy sets a mode. ReadOnly is the same as --read-only.")
	flags.BoolVar(&f.setup.ReadOnly, "read-only", false,
		"Never write to a downstream cluster, to Rancher or to Fleet, whatever the policies say.")
	flags.StringVar(&f.publish, "publish", "none",
		"rancher, to show the cause of each Error in Rancher's cluster list, or none. --read-only turns it off.")
	flags.DurationVar(&f.options.VerifyInterval, "verify-interval", 10*time.Minute,
		"Longest time between two passes over a cluster in which nothing changes.")
	flags.IntVar(&f.options.Concurrency, "concurrency", 100, "How many clusters are checked at the same time.")
	f.addProviderFlags(command)
	return command
}

func (f *managerFlags) validate() error {
	if err := refuseEmpty(f.flags, "namespace", "watch-filter", "kubeconfig"); err != nil {
		return err
	}
	o := &f.options
	o.Namespace, o.WatchFilter = strings.TrimSpace(o.Namespace), strings.TrimSpace(o.WatchFilter)
	switch {
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not the name of one namespace", o.Namespace)
	case len(validation.IsValidLabelValue(o.WatchFilter)) > 0:
		return fmt.Errorf("--watch-filter %q is not a label value", o.WatchFilter)
	case o.VerifyInterval < time.Second:
		return errors.New("--verify-interval (--sync-period) must be at least 1s")
	case o.Concurrency < 1 || o.Concurrency > 1000:
		return errors.New("--concurrency (--max-concurrent-reconciles) must be from 1 to 1000")
	}
	place, err := text.OneOf("place", cmp.Or(strings.TrimSpace(f.publish), "none"), []string{"rancher", "none"})
	if err != nil {
		return fmt.Errorf("--publish: %w", err)
	}
	o.Publish = place == "rancher"
	o.RateLimiter, err = f.rateLimiter()
	if err != nil {
		return err
	}
	o.Setup, o.Web, err = f.build(max(1, o.Concurrency/2)) // A stalled Rancher leaves workers for the rest.
	return err
}

func (f *managerFlags) run(ctx context.Context) error {
	if err := f.validate(); err != nil {
		return err
	}
	options, err := f.managerOptions()
	if err != nil {
		return err
	}
	log.SetLogger(options.Logger)
	klog.SetLogger(options.Logger)
	if given := ignoredFlags(f.flags); len(given) > 0 {
		options.Logger.Info("These flags of Cluster API's providers have no effect on Remora", "flags", given)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if f.contentionProfiling {
		runtime.SetBlockProfileRate(1)
	}

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loadConfig(kubeconfig.ClientConfig)
	if err != nil {
		return fmt.Errorf("loading the management cluster's kubeconfig: %w", err)
	}
	// This paces Events, which would slow a mass repair. Passes and the cache have clients without this limit.
	config.QPS, config.Burst = report.EventsPerSecond, 30
	ownNamespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return fmt.Errorf("finding the namespace for the Lease: %w", kubeconfigError(err))
	}
	options.Scheme = management.Scheme
	options.LeaderElectionID = cmp.Or(options.LeaderElectionID, leaseName(f.options))
	options.LeaderElectionNamespace = cmp.Or(options.LeaderElectionNamespace, ownNamespace)
	f.options.Lease = client.ObjectKey{Namespace: options.LeaderElectionNamespace, Name: leaseName(f.options) + "-verdicts"}
	if os.Getenv("POD_NAMESPACE") == ownNamespace {
		f.options.Lease.Namespace = ownNamespace // Where the chart lets users read it.
	}

	mgr, err := manager.New(config, options)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), controllers.Add(mgr, f.options)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// leaseName gives each shard Leases of its own. The chart's rbac.yaml works out the same name.
func leaseName(o controllers.Options) string {
	if o.Namespace == "" && o.WatchFilter == "" {
		return "remora"
	}
	sum := sha256.Sum256([]byte(o.Namespace + "/" + o.WatchFilter))
	return fmt.Sprintf("remora-%x", sum[:5])
}
