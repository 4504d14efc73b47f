package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

var imageRepository = regexp.MustCompile(`(?m)^  repository: .*$`)

// writeManifests packages the chart, and renders clusterctl's components from that package.
func (r *release) writeManifests() error {
	clusterctl := filepath.Join(r.root, "config", "clusterctl")
	metadata, err := os.ReadFile(filepath.Join(clusterctl, "metadata.yaml"))
	if err != nil {
		return err
	}
	if err := r.checkSeries(metadata); err != nil {
		return err
	}
	namespace, err := os.ReadFile(filepath.Join(clusterctl, "namespace.yaml"))
	if err != nil {
		return err
	}
	chart, err := r.packageChart()
	if err != nil {
		return err
	}
	// The values are clusterctl's variables, which the schema would refuse.
	rendered, err := r.output(nil, r.helm, "template", "remora", chart, "--namespace=remora-system",
		"--values=config/clusterctl/values.yaml", "--skip-schema-validation")
	if err != nil {
		return err
	}
	// The second place makes the release a local repository for clusterctl.
	for _, dir := range []string{".", filepath.Join("addon-remora", r.tag())} {
		err = errors.Join(err,
			r.write(filepath.Join(dir, "metadata.yaml"), metadata, 0o644),
			r.write(filepath.Join(dir, "addon-components.yaml"), slices.Concat(namespace, bytes.TrimSpace(rendered), []byte("\n")), 0o644))
	}
	return err
}

func (r *release) checkSeries(metadata []byte) error {
	type series struct{ Major, Minor uint }
	var parsed struct{ ReleaseSeries []series }
	if err := yaml.Unmarshal(metadata, &parsed); err != nil {
		return fmt.Errorf("reading metadata.yaml: %w", err)
	}
	if want := (series{r.version.Major(), r.version.Minor()}); !slices.Contains(parsed.ReleaseSeries, want) {
		return fmt.Errorf("clusterctl would refuse %s: add the series %d.%d to config/clusterctl/metadata.yaml", r.tag(), want.Major, want.Minor)
	}
	return nil
}

// packageChart works on a copy, since Helm can set a package's versions but not its values.
func (r *release) packageChart() (string, error) {
	source := filepath.Join(r.dir, "chart")
	defer os.RemoveAll(source)
	if err := os.CopyFS(source, os.DirFS(filepath.Join(r.root, "config", "chart"))); err != nil {
		return "", err
	}
	values, err := os.ReadFile(filepath.Join(source, "values.yaml"))
	if err != nil {
		return "", err
	}
	values = imageRepository.ReplaceAllLiteral(values, []byte("  repository: "+r.image.Repository.Name()))
	if err := r.write("chart/values.yaml", values, 0o644); err != nil {
		return "", err
	}
	_, err = r.output(nil, r.helm, "package", source, "--version="+r.version.String(), "--app-version="+r.tag(), "--destination="+r.dir)
	return filepath.Join(r.dir, "remora-"+r.version.String()+".tgz"), err
}
