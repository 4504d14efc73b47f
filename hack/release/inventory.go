package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM lists the modules that Go linked into any of the binaries.
func (r *release) writeSBOM(binaries []binary) error {
	var components []cdx.Component
	for _, b := range binaries {
		components = append(components, module(cdx.ComponentTypeLibrary, "stdlib", strings.TrimPrefix(b.GoVersion, "go")))
		for _, dep := range b.Deps {
			dep = cmp.Or(dep.Replace, dep)
			components = append(components, module(cdx.ComponentTypeLibrary, dep.Path, dep.Version))
		}
	}
	slices.SortFunc(components, func(a, b cdx.Component) int { return strings.Compare(a.BOMRef, b.BOMRef) })
	components = slices.CompactFunc(components, func(a, b cdx.Component) bool { return a.BOMRef == b.BOMRef })

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: new(module(cdx.ComponentTypeApplication, binaries[0].Main.Path, r.tag()))}
	bom.Components = &components
	var out bytes.Buffer
	if err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_5); err != nil {
		return fmt.Errorf("writing the SBOM: %w", err)
	}
	return r.write("remora.cdx.json", out.Bytes(), 0o644)
}

func module(kind cdx.ComponentType, path, version string) cdx.Component {
	purl := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{BOMRef: purl, Type: kind, Name: path, Version: version, PackageURL: purl}
}

// writeChecksums covers every file so far, in the form that `sha256sum --check` reads.
func (r *release) writeChecksums() error {
	var sums []byte
	files := os.DirFS(r.dir)
	if err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), path)
		return err
	}); err != nil {
		return err
	}
	return r.write("checksums.txt", sums, 0o644)
}
