package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
)

func proxyVariables(c corev1.Container) []corev1.EnvVar {
	return slices.DeleteFunc(slices.Clone(c.Env), func(v corev1.EnvVar) bool { return !strings.HasSuffix(strings.ToUpper(v.Name), "_PROXY") })
}

// Routes says where a container's requests go. Go prefers the variables in upper case, and curl those in lower case.
func (e Environment) Routes(c corev1.Container) (program, curl cause.Route) {
	variables := e.Resolve(c)
	first := func(names []string) (value string, unknown bool) {
		for _, name := range names {
			variable := variables.Get(name)
			if value, _ := variable.Found(); value != "" {
				return value, unknown
			}
			unknown = unknown || variable.Err() != nil
		}
		return "", unknown
	}
	route := func(proxyNames, noProxyNames []string) cause.Route {
		proxy, proxyUnknown := first(proxyNames)
		noProxy, noProxyUnknown := first(noProxyNames)
		inSpec := slices.ContainsFunc(proxyVariables(c), func(v corev1.EnvVar) bool { return v.Value == proxy })
		return cause.Route{Proxy: proxy, NoProxy: noProxy, Unknown: proxyUnknown || proxy != "" && noProxyUnknown, Unnamed: !inSpec}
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

// noteScriptRoute is for a person who has exempted Rancher in a way that curl does not follow.
func (s Snapshot) noteScriptRoute(why, symptom cause.Cause) cause.Cause {
	atProxy := symptom.ID == cause.PingHangs || symptom.Failure.Layer == cause.Proxy && symptom.Failure.Peer == cause.Rancher
	if !atProxy || !s.ScriptRoute.Proxied(s.Server()) || !s.Route.Direct(s.Server()) {
		return why
	}
	return why.Noting("curl in its start script uses a proxy for Rancher, and the agent itself does not",
		"If Rancher needs no proxy, write its whole host name into NO_PROXY, and into no_proxy if that is set: curl ignores an entry "+
			"with * or a port. Otherwise:")
}
