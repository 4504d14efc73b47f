package rancherside

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/text"
)

// These checks are about the way from server-url to Rancher's pods.

func (s *Snapshot) service(name string) *corev1.Service {
	if services, ok := s.Installation.Services.Found(); ok {
		if i := slices.IndexFunc(services.Items, func(service corev1.Service) bool { return service.Name == name }); i >= 0 {
			return &services.Items[i]
		}
	}
	return nil
}

// allServicesListed reports whether a Service that is not in the list is missing.
func (s *Snapshot) allServicesListed() bool {
	services, listed := s.Installation.Services.Found()
	return listed && services.Continue == ""
}

func (s *Snapshot) serviceWrong() cause.Cause {
	in := s.Installation
	service, pods := s.service(in.Name), in.AllPods()
	switch {
	case len(pods) == 0 || service == nil && !s.allServicesListed():
	case service == nil:
		return s.because(cause.RancherServiceWrong, "Service cattle-system/"+in.Name+" is missing")
	case !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
	}):
		return s.because(cause.RancherServiceWrong, "Service cattle-system/"+in.Name+" selects none of Rancher's pods")
	}
	return cause.Cause{}
}

// fleetsAddress matches the host and port of a request of Fleet's controller for a cluster.
var fleetsAddress = regexp.MustCompile(`https://([\w.-]+)(?::(\d+))?/k8s/clusters/`)

// fleetsServiceWrong goes by the address in Fleet's error, since Rancher's versions give Fleet different Services.
func (s *Snapshot) fleetsServiceWrong() cause.Cause {
	services, listed := s.Installation.Services.Found()
	if !listed || s.Fleet == nil {
		return cause.Cause{}
	}
	address := fleetsAddress.FindStringSubmatch(rancherv3.FindCondition(s.Fleet.Status.Conditions, "Imported").Message)
	if address == nil {
		return cause.Cause{}
	}
	port := cmp.Or(address[2], "443")
	for _, service := range services.Items {
		asked := address[1] == service.Spec.ClusterIP || strings.HasPrefix(address[1]+".", service.Name+".cattle-system.")
		if asked && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return fmt.Sprint(p.Port) == port }) {
			return s.because(cause.RancherServiceWrong, "Service cattle-system/"+service.Name+" has no port "+text.Short(port))
		}
	}
	return cause.Cause{}
}

// ingress finds the Ingress that has the host of server-url, and lists the other hosts under which Rancher is served.
func (s *Snapshot) ingress() (found *networkingv1.Ingress, host string, others []string) {
	ingresses, listed := s.Installation.Ingresses.Found()
	server, err := url.Parse(s.Server.URL)
	if !listed || err != nil {
		return nil, "", nil
	}
	host = strings.ToLower(server.Hostname())
	_, domain, _ := strings.Cut(host, ".")
	for i, ingress := range ingresses.Items {
		for _, rule := range ingress.Spec.Rules {
			if rule.Host == host || rule.Host == "" || rule.Host == "*."+domain {
				return &ingresses.Items[i], host, nil
			}
			if rule.HTTP != nil && slices.ContainsFunc(rule.HTTP.Paths, func(path networkingv1.HTTPIngressPath) bool {
				return path.Backend.Service != nil && path.Backend.Service.Name == s.Installation.Name
			}) {
				others = append(others, rule.Host)
			}
		}
	}
	if ingresses.Continue != "" { // The Ingress may be in the rest of the list.
		return nil, "", nil
	}
	return nil, host, others
}

// ingressWrong makes nothing of an installation without an Ingress, which may have a Gateway or a load balancer.
func (s *Snapshot) ingressWrong() cause.Cause {
	ingress, host, others := s.ingress()
	wrong := func(format string, args ...any) cause.Cause {
		return s.because(cause.RancherIngressWrong, fmt.Sprintf(format, args...))
	}
	if ingress == nil {
		if len(others) == 0 {
			return cause.Cause{}
		}
		return wrong("Rancher's Ingress is for %s, and server-url has the host %s", text.List(others, 3), text.Short(host))
	}
	for _, tls := range ingress.Spec.TLS {
		if slices.Contains(s.Installation.MissingCertificates, tls.SecretName) {
			return wrong("Secret cattle-system/%s, from which Ingress %s takes its certificate, is missing", tls.SecretName, ingress.Name)
		}
	}
	if ingress.Spec.IngressClassName == nil && ingress.Annotations["kubernetes.io/ingress.class"] == "" &&
		len(ingress.Status.LoadBalancer.Ingress) == 0 {
		return wrong("Ingress cattle-system/%s has no class, and no ingress controller has given it an address", ingress.Name)
	}
	return cause.Cause{}
}

// backendWrong finds an Ingress whose only path leads to a Service or a port that does not exist, as after service.disableHTTP.
func (s *Snapshot) backendWrong() cause.Cause {
	ingress, host, _ := s.ingress()
	if ingress == nil || !s.allServicesListed() {
		return cause.Cause{}
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.Host != host || rule.HTTP == nil || len(rule.HTTP.Paths) != 1 || rule.HTTP.Paths[0].Backend.Service == nil {
			continue
		}
		backend := rule.HTTP.Paths[0].Backend.Service
		service := s.service(backend.Name)
		if service == nil || !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Port == backend.Port.Number || port.Name == backend.Port.Name && port.Name != ""
		}) {
			return s.because(cause.RancherIngressWrong, fmt.Sprintf("Ingress cattle-system/%s leads to port %s of Service %s, which does not exist",
				ingress.Name, cmp.Or(backend.Port.Name, strconv.Itoa(int(backend.Port.Number))), backend.Name))
		}
	}
	return cause.Cause{}
}

// noIngress is weaker than ingressWrong, since a Gateway would not be seen.
func (s *Snapshot) noIngress() cause.Cause {
	ingress, host, others := s.ingress()
	service := s.service(s.Installation.Name)
	if host == "" || ingress != nil || len(others) > 0 || service == nil || service.Spec.Type != corev1.ServiceTypeClusterIP {
		return cause.Cause{}
	}
	why := s.because("", "no Ingress in cattle-system has the host "+text.Short(host))
	why.Remedy = "Unless a Gateway serves Rancher, put the Ingress back, as with helm upgrade. " + cause.RancherObjects + "."
	return why
}

// restrictions are the endings of the annotations with which ingress controllers keep clients out.
var restrictions = []string{"list-source-range", "/auth-url", "/auth-type", "/auth-tls-secret", "/allow-list", "/inbound-cidrs"}

func (s *Snapshot) ingressRestricts() cause.Cause {
	ingress, _, _ := s.ingress()
	if ingress == nil {
		return cause.Cause{}
	}
	for _, key := range slices.Sorted(maps.Keys(ingress.Annotations)) {
		if slices.ContainsFunc(restrictions, func(ending string) bool { return strings.HasSuffix(key, ending) }) {
			return s.because(cause.RancherIngressRestricts,
				fmt.Sprintf("Ingress cattle-system/%s lets only some requests through, by its annotation %s", ingress.Name, text.Short(key)))
		}
	}
	return cause.Cause{}
}
