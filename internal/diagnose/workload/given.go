package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/redact"
)

// maxParts bounds the work on the pods of one agent.
const maxParts = 500

// PodSources lists what the pods refer to, pull secrets included. It lists nothing for pods that are over the limit.
func PodSources(pods []*corev1.Pod) (sources []Source, withinLimit bool) {
	containers := 0
	for _, pod := range pods {
		containers += len(podutil.Containers(pod.Spec))
		sources = append(sources, Sources(podutil.Containers(pod.Spec)...)...)
		for _, pull := range pod.Spec.ImagePullSecrets {
			if pull.Name != "" {
				sources = append(sources, Source{Secret: true, Name: pull.Name})
			}
		}
	}
	if containers+len(sources) > maxParts {
		return nil, false
	}
	return sources, true
}

// Given learns all that pods were given, which their logs and Events may repeat. It goes by the pods and not by
// their template, since admission may have added variables and containers.
func (e Environment) Given(pods []*corev1.Pod) *redact.Secrets {
	secrets := &redact.Secrets{}
	sources, withinLimit := PodSources(pods)
	if !withinLimit {
		secrets.Unknown(fmt.Sprintf("the values of more than %d containers and references", maxParts))
		return secrets
	}
	for _, source := range sources {
		if e.Err(source) != nil {
			secrets.Unknown("the values of " + source.String() + ", which could not be read")
		}
	}
	for _, pod := range pods {
		secrets.Object(pod)
		e.Teach(secrets, podutil.Containers(pod.Spec)...)
		for _, pull := range pod.Spec.ImagePullSecrets {
			data, _ := e[Source{Secret: true, Name: pull.Name}].Found()
			secrets.Secret(&corev1.Secret{StringData: data})
		}
		for _, container := range podutil.Containers(pod.Spec) {
			if missing := e.Resolve(container).Missing; len(missing) > 0 && hasRun(podutil.Status(pod, container.Name)) {
				secrets.Unknown("the values of " + missing[0] + ", which no longer exists")
			}
		}
	}
	return secrets
}

func hasRun(status corev1.ContainerStatus) bool {
	return status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
}

// Teach adds to secrets the values that the containers refer to. Both a variable's name and its key may say that it is a credential.
func (e Environment) Teach(secrets *redact.Secrets, containers ...corev1.Container) {
	learn := func(source Source, name, value string) {
		if source.Secret {
			secrets.SecretVariable(name, value)
		} else {
			secrets.Variable(name, value)
		}
	}
	for _, container := range containers {
		if len(container.EnvFrom) > maxWhole {
			secrets.Unknown(fmt.Sprintf("the values of more than %d entries of envFrom", maxWhole))
			continue
		}
		for _, from := range container.EnvFrom {
			ref := wholeReference(from)
			data, _ := e[ref.Source].Found()
			for key, value := range data {
				learn(ref.Source, from.Prefix+key, value)
			}
		}
		for _, variable := range container.Env {
			ref := keyReference(variable)
			data, _ := e[ref.Source].Found()
			learn(ref.Source, variable.Name, data[ref.key])
			secrets.Credentials(&corev1.Secret{Data: map[string][]byte{ref.key: []byte(data[ref.key])}})
		}
		// $(NAME) may put a harmless value in the place of a password.
		variables := e.Resolve(container)
		secrets.Variables(variables.Known()...)
		var arguments []string
		for _, argument := range container.Args {
			expanded, _ := variables.Expand(argument).Found()
			arguments = append(arguments, expanded)
		}
		secrets.Arguments(arguments...)
	}
}
