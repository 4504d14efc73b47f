// Command demo breaks Rancher imports in the lab and shows the real manager at work. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	keep := flag.Bool("keep", false, "Leave the lab up until Ctrl-C.")
	only := flag.String("scene", "", "Play only the scene whose cluster has this name.")
	flag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *only, *keep)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, keep bool) error {
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	heading("Remora brings lost Rancher imports back")
	paragraph("Real here: `remora manager`, etcd, and a Kubernetes API server for the management cluster and for each child, " +
		"with the children's controllers. Rancher and the kubelets are stand-ins: pods start at once and connections are " +
		"checked every 100 ms, so a real cluster takes longer to reconnect.")
	paragraph("Remora would repair most of this before you could look. So each cluster is broken with the hold annotation on, " +
		"and the repair is timed from when the demo takes it off.")

	stage, err := setUp(ctx, chosen)
	if err != nil {
		return err
	}
	defer stage.Close()

	failed := 0
	for i, scene := range chosen {
		heading(fmt.Sprintf("%d/%d  %s", i+1, len(chosen), scene.title))
		if err := stage.play(ctx, scene, stage.clusters[i]); err != nil {
			if ctx.Err() != nil {
				return err
			}
			row(red, "FAILED", err.Error())
			failed++
		}
	}
	err = stage.showImports(ctx)
	if failed > 0 {
		fmt.Fprintf(os.Stderr, "\nThe manager's log:\n%s", stage.manager.Log())
		err = errors.Join(err, fmt.Errorf("%d of %d scenes failed", failed, len(chosen)))
	}
	if keep {
		return errors.Join(err, stage.keep(ctx))
	}
	paragraph("To play with these clusters yourself: make demo KEEP=1")
	return err
}
