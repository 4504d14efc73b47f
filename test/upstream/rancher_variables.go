package upstream

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// AgentContainerOf returns the agent's own container in its Deployment, or nil.
func AgentContainerOf(deployment *appsv1.Deployment) *corev1.Container {
	containers := deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == AgentContainer }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// Env returns the value that the agent would see for a variable.
func Env(deployment *appsv1.Deployment, name string) (value string) {
	if container := AgentContainerOf(deployment); container != nil {
		for _, variable := range container.Env {
			if variable.Name == name {
				value = variable.Value
			}
		}
	}
	return value
}

// SetEnv returns an edit that sets one of the agent's variables.
func SetEnv(name, value string) func(*appsv1.Deployment) {
	return func(deployment *appsv1.Deployment) {
		container, variable := AgentContainerOf(deployment), corev1.EnvVar{Name: name, Value: value}
		if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			container.Env[i] = variable
		} else {
			container.Env = append(container.Env, variable)
		}
	}
}

// UnsetEnv returns an edit that removes one of the agent's variables.
func UnsetEnv(name string) func(*appsv1.Deployment) {
	return func(deployment *appsv1.Deployment) {
		container := AgentContainerOf(deployment)
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	}
}
