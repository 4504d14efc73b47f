package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/rancher"
)

func proxyVariables(c corev1.Container) []corev1.EnvVar {
	return slices.DeleteFunc(slices.Clone(c.Env), func(v corev1.EnvVar) bool { return !strings.HasSuffix(strings.ToUpper(v.Name), "_PROXY") })
}

// Routes says where a container's requests go. Go prefers the variables in upper case, and curl those in lower case.
func (e Environment) Routes(c corev1.Container) (program, curl cause.Route) {
	variables := e.Resolve(c)
	value := func(name string) string {
		value, _ := variables.Get(name).Found()
		return value
	}
	first := func(names []string) (_ string, unknown bool) {
		for _, name := range names {
			if value(name) != "" {
				return name, unknown
			}
			unknown = unknown || variables.Get(name).Err() != nil
		}
		return "", unknown
	}
	// An exemption has to reach both clients.
	lists := slices.DeleteFunc([]string{"NO_PROXY", "no_proxy"}, func(name string) bool { return value(name) == "" })
	route := func(proxyNames, noProxyNames []string) cause.Route {
		proxy, proxyUnknown := first(proxyNames)
		noProxy, noProxyUnknown := first(noProxyNames)
		return cause.Route{
			Proxy: value(proxy), NoProxy: value(noProxy), ProxyVariable: proxy, NoProxyVariable: strings.Join(lists, " and "),
			Unknown: proxyUnknown || proxy != "" && noProxyUnknown, Unnamed: value(proxy) != rancher.EnvValue(c.Env, proxy),
		}
	}
	return route([]string{"HTTPS_PROXY", "https_proxy"}, []string{"NO_PROXY", "no_proxy"}),
		route([]string{"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}, []string{"no_proxy", "NO_PROXY"}).AsCurl()
}

// WithProxy takes the proxy's variables from the pod, where admission may have added them, and from the sources that were read.
func (s Snapshot) WithProxy(sources Environment) Snapshot {
	c := s.main(cmp.Or(s.suspect(), &corev1.Pod{}))
	if len(c.EnvFrom) > 0 || len(proxyVariables(c)) > 0 {
		s.Route, s.ScriptRoute = sources.Routes(c)
	}
	return s
}

func atProxy(why cause.Cause) bool {
	return why.Failure.Layer == cause.Proxy || why.ID == cause.ProxyHangs
}

// noteScriptRoute is for a person who has exempted Rancher in a way that curl does not follow.
func (s Snapshot) noteScriptRoute(why, symptom cause.Cause) cause.Cause {
	if !atProxy(symptom) || symptom.Failure.Peer == cause.OwnAPI || !s.ScriptRoute.Proxied(s.Server()) || !s.Route.Direct(s.Server()) {
		return why
	}
	return why.Noting("curl in its start script uses a proxy for Rancher, and the agent itself does not",
		"curl ignores an exemption that has * or a port, and prefers variables in lower case.")
}
