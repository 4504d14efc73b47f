package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/crds"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/lab/tools"
)

// RemoraUser is who Remora is to every server, unless it is given another identity. The lab itself is kube.AdminUser.
const RemoraUser = "remora"

// Part is something that a management cluster may lack.
type Part string

// Rancher is the stand-in with its CRDs. The other parts are only CRDs.
const (
	ClusterAPI   Part = "cluster-api"
	Rancher      Part = "rancher"
	Provisioning Part = "provisioning"
	Fleet        Part = "fleet"
	RemoraCRDs   Part = "remora"
)

// Options configure a Lab. The zero value has every part.
type Options struct {
	// Pool supplies the servers. Without one, the lab has its own.
	Pool    *Pool
	Rancher rancher.Options
	// Without lists parts to leave out until Install.
	Without []Part
	// V1Beta1Only serves Cluster API as releases before 1.11 do.
	V1Beta1Only bool
	// RealCRDs is a directory of CRDs that replace the schemaless ones of the same name.
	RealCRDs string
}

// Lab is a management cluster with its Rancher, its children and the managers that run against it.
type Lab struct {
	Pool       *Pool
	Management *kube.Server
	// Client is Management.Client.
	Client client.WithWatch
	// Rancher is nil while that part is left out.
	Rancher *rancher.Rancher
	// Kubeconfig is the path of a management kubeconfig with all rights, as RemoraUser.
	Kubeconfig string

	options Options

	mu       sync.Mutex
	cleanups []func()
}

// Start starts a management cluster. The context bounds only the start: the lab runs until Close.
func Start(ctx context.Context, options Options) (*Lab, error) {
	l := &Lab{Pool: options.Pool, options: options}
	if err := l.start(ctx); err != nil {
		l.Close()
		return nil, fmt.Errorf("starting the lab: %w", err)
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context) (err error) {
	if l.Pool == nil {
		if l.Pool, err = NewPool(ctx); err != nil {
			return err
		}
	}
	parts := slices.DeleteFunc([]Part{ClusterAPI, Rancher, Provisioning, Fleet, RemoraCRDs}, func(p Part) bool {
		return slices.Contains(l.options.Without, p)
	})
	kind := serverKind{
		name: "management", key: fmt.Sprint(parts, l.options.V1Beta1Only, l.options.RealCRDs), watchCache: true,
		prepare: func(ctx context.Context, server *kube.Server) error {
			if err := l.installCRDs(ctx, server, parts); err != nil {
				return err
			}
			// Only deletions need these, so a management cluster is of use without them.
			if err := server.StartControllers(ctx, "namespace", "garbagecollector"); !errors.Is(err, tools.ErrNoControllerManager) {
				return err
			}
			return nil
		},
	}
	if l.Management, err = l.Pool.take(ctx, kind); err != nil {
		return err
	}
	l.onClose(func() { l.giveBack(context.WithoutCancel(ctx), kind, l.Management) })
	l.Client = l.Management.Client
	if l.Kubeconfig, err = l.Management.KubeconfigFile(l.Management.CertConfig(RemoraUser, kube.Masters)); err != nil {
		return err
	}
	return l.startRancher(ctx, parts)
}

// Install adds parts that were left out.
func (l *Lab) Install(ctx context.Context, parts ...Part) error {
	if err := l.installCRDs(ctx, l.Management, parts); err != nil {
		return err
	}
	return l.startRancher(ctx, parts)
}

func (l *Lab) startRancher(ctx context.Context, parts []Part) (err error) {
	if l.Rancher != nil || !slices.Contains(parts, Rancher) {
		return nil
	}
	if l.Rancher, err = rancher.Start(ctx, l.Management.Config, l.options.Rancher); err == nil {
		l.onClose(l.Rancher.Close)
	}
	return err
}

func (l *Lab) installCRDs(ctx context.Context, server *kube.Server, parts []Part) error {
	var all crds.Set
	for _, part := range parts {
		set, err := l.crdsOf(ctx, part)
		if err != nil {
			return err
		}
		all = append(all, set...)
	}
	if l.options.RealCRDs != "" {
		replacements, err := crds.Read(l.options.RealCRDs)
		if err != nil {
			return err
		}
		for _, crd := range replacements {
			if i := slices.IndexFunc(all, func(c *apiextensionsv1.CustomResourceDefinition) bool { return c.Name == crd.Name }); i >= 0 {
				all[i] = crd
			}
		}
	}
	return crds.Install(ctx, server.Config, all)
}

func (l *Lab) crdsOf(ctx context.Context, part Part) (crds.Set, error) {
	switch part {
	case ClusterAPI:
		return crds.ClusterAPI(ctx, l.options.V1Beta1Only)
	case Rancher:
		return crds.Management(true), nil // The stand-in adjusts them to its version.
	case Provisioning:
		return crds.Provisioning(), nil
	case Fleet:
		return crds.Fleet(), nil
	case RemoraCRDs:
		return crds.Remora(ctx)
	}
	return nil, fmt.Errorf("the lab has no part %q", part)
}

// Close stops what the lab started, newest first, and gives its servers back to the pool.
func (l *Lab) Close() {
	l.mu.Lock()
	cleanups := l.cleanups
	l.cleanups = nil
	l.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	if l.options.Pool == nil && l.Pool != nil {
		l.Pool.Close()
	}
}

func (l *Lab) onClose(cleanup func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, cleanup)
}

// giveBack does not empty a server whose pool is about to close.
func (l *Lab) giveBack(ctx context.Context, kind serverKind, server *kube.Server) {
	l.mu.Lock()
	closing := l.cleanups == nil
	l.mu.Unlock()
	if !closing || l.options.Pool != nil {
		l.Pool.give(ctx, kind, server)
	}
}
