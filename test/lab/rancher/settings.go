package rancher

import (
	"cmp"
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/test/upstream"
)

// Setting returns a Setting's value, else its default.
func (r *Rancher) Setting(name string) string {
	if s := r.settings.Get("", name); s != nil {
		return cmp.Or(s.Value, s.Default)
	}
	return ""
}

// SetSetting sets a Setting's value, and nothing else: a new cacerts does not change the certificate that is served.
func (r *Rancher) SetSetting(ctx context.Context, name, value string) error {
	if r.settings.Get("", name) == nil {
		return r.settings.put(ctx, &setting{ObjectMeta: named("", name), Value: value})
	}
	return r.settings.replace(ctx, name, "/value", value)
}

// SetFeature turns a server Feature on or off.
func (r *Rancher) SetFeature(ctx context.Context, name string, on bool) error {
	f := &feature{ObjectMeta: named("", name)}
	if old := r.features.Get("", name); old != nil {
		f.Status = old.Status
	}
	f.Spec.Value = &on
	return r.features.put(ctx, f)
}

func (r *Rancher) feature(name string, fallback bool) bool {
	if f := r.features.Get("", name); f != nil {
		return ptr.Deref(cmp.Or(f.Status.LockedValue, f.Spec.Value), f.Status.Default)
	}
	return fallback
}

func (r *Rancher) switches() upstream.Switches {
	return upstream.Switches{
		SQLCache: r.feature("ui-sql-cache", false), PreBootstrap: r.feature("provisioningprebootstrap", false),
		ManagedUpgrades:   r.feature("managed-system-upgrade-controller", true),
		VersionManagement: r.Setting("imported-cluster-version-management") == "true",
	}
}

// publishVersion writes what a server of that version writes when it starts.
func (r *Rancher) publishVersion(ctx context.Context, v Version) error {
	affinity, err := json.Marshal(v.AgentAffinity())
	if err != nil {
		return err
	}
	if v.Minor() >= 15 && r.settings.Get("", "system-default-registry-pull-secrets") == nil {
		if err := r.SetSetting(ctx, "system-default-registry-pull-secrets", ""); err != nil {
			return err
		}
	}
	for _, s := range []*setting{
		{ObjectMeta: named("", "cluster-agent-default-affinity"), Default: string(affinity)},
		{ObjectMeta: named("", "server-version"), Value: string(v), Default: "dev", Source: "env"},
		{ObjectMeta: named("", "agent-image"), Value: v.AgentImage(), Default: "rancher/rancher-agent:head", Source: "env"},
	} {
		if err := r.settings.put(ctx, s); err != nil {
			return err
		}
	}
	for name, on := range map[string]bool{
		"ui-sql-cache": v.Minor() >= 12, "provisioningprebootstrap": false, "crt-token-ttl-rotation": v.Minor() >= 15,
	} {
		f := &feature{ObjectMeta: named("", name)}
		if old := r.features.Get("", name); old != nil {
			f.Spec = old.Spec
		}
		f.Status.Default = on
		var err error
		if v.KnowsFeature(name) {
			err = r.features.put(ctx, f)
		} else {
			err = r.features.remove(ctx, "", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}
