// Command remora checks and repairs the Rancher imports of Cluster API clusters.
package main

import (
	"os"

	"github.com/remora/remora/internal/cli"
)

// version is set by the linker. Without that it is the module's.
var version string

func main() { os.Exit(cli.Main(version, os.Args)) }
