package upstream

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Container is what a program sees when it starts.
type Container struct {
	Name, Image string
	Env         map[string]string
	// Files holds the mounted Secrets, by absolute path.
	Files map[string]string
}

// Volumes has the data of a pod's Secret volumes, by the name of the volume.
type Volumes map[string]map[string][]byte

// MountSecrets reads the Secret volumes of a pod. mounted is false while a Secret that the pod needs is absent.
// get returns nil for an absent Secret.
func MountSecrets(pod *corev1.PodSpec, get func(name string) *corev1.Secret) (_ Volumes, mounted bool) {
	volumes := Volumes{}
	for _, volume := range pod.Volumes {
		if volume.Secret == nil {
			continue
		}
		if secret := get(volume.Secret.SecretName); secret != nil {
			volumes[volume.Name] = secret.Data
		} else if !ptr.Deref(volume.Secret.Optional, false) {
			return nil, false
		}
	}
	return volumes, true
}

// NewContainer returns what the program of a container sees. A variable with valueFrom is empty.
func NewContainer(c corev1.Container, volumes Volumes) Container {
	container := Container{Name: c.Name, Image: c.Image, Env: map[string]string{}, Files: map[string]string{}}
	for _, variable := range c.Env {
		container.Env[variable.Name] = variable.Value
	}
	for _, mount := range c.VolumeMounts {
		for key, value := range volumes[mount.Name] {
			container.Files[path.Join(mount.MountPath, key)] = string(value)
		}
	}
	return container
}

// CutLog applies tailLines and limitBytes of a request to a container's log.
func CutLog(log string, query url.Values) string {
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil && tail >= 0 {
		lines := slices.Collect(strings.Lines(log))
		log = strings.Join(lines[max(0, len(lines)-tail):], "")
	}
	if limit, err := strconv.Atoi(query.Get("limitBytes")); err == nil && limit >= 0 {
		log = log[:min(limit, len(log))]
	}
	return log
}
