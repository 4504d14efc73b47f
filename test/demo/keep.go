package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// keep says how to use the lab, and waits for Ctrl-C.
func (s *stage) keep(ctx context.Context) error {
	binary, err := s.Pool.Binary(ctx)
	if err != nil {
		return err
	}
	heading("The lab stays up until Ctrl-C")
	paragraph("In another terminal, take the kubeconfigs of the management cluster and the children:")
	fmt.Printf("\n  export PATH=%q:%q:\"$PATH\"\n", filepath.Dir(binary), filepath.Dir(s.Pool.Programs.Kubectl))
	fmt.Printf("  export KUBECONFIG=%q\n", s.Kubeconfig)
	for _, c := range s.clusters {
		path, err := c.Child.Server.KubeconfigFile(c.Child.Config)
		if err != nil {
			return err
		}
		fmt.Printf("  %s=%q\n", shellName(c.Name), path)
	}
	first := s.clusters[0].Name
	paragraph("Things to try:")
	fmt.Printf(`
  kubectl --kubeconfig "$%[3]s" -n cattle-system delete deployment cattle-cluster-agent
  kubectl --kubeconfig "$%[3]s" -n cattle-system set env deployment/cattle-cluster-agent CATTLE_FEATURES=oops
  kubectl -n %[1]s describe rancherimport %[2]s
  kubectl -n %[1]s get rancherimports --watch
  remora check -A
  tail -f %[4]q
`, namespace, first, shellName(first), s.manager.LogFile)
	<-ctx.Done()
	paragraph("Stopping the lab.")
	return nil
}

func shellName(cluster string) string { return strings.ToUpper(strings.ReplaceAll(cluster, "-", "_")) }
