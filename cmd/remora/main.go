// Command remora checks and repairs the Rancher imports of Cluster API clusters.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

func main() {
	root := &cobra.Command{
		Use:           "remora",
		Short:         "Check and repair the Rancher imports of Cluster API clusters",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(managerCommand())
	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}
