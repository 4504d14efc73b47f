package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

var importedByHand = scene{
	cluster: "eks",
	link:    lab.ByHand,
	title:   "A cluster that Cluster API does not own",
	story: "This one was imported by hand, so Remora has no way into it, and says so. " +
		"Its administrator enrolls it once. Later someone deletes cattle-system.",
	cover:    enroll,
	damage:   namespaceGone.damage,
	findings: []v1alpha1.Reason{"NamespaceMissing"},
}

func enroll(ctx context.Context, l *lab.Lab, c *lab.Cluster) error {
	check, err := l.Remora(ctx, "check", "-A")
	if err != nil {
		return err
	}
	at := strings.Index(check.Stdout, "Nothing covers")
	if at < 0 {
		return fmt.Errorf("check -A does not name it:\n%s%s", check.Stdout, check.Stderr)
	}
	transcript("remora check -A", "...\n"+check.Stdout[at:])
	enrolled, err := c.Enroll(ctx, "--yes")
	if err != nil {
		return err
	} else if enrolled.ExitCode != 0 {
		return fmt.Errorf("enroll failed: %s", enrolled.Stderr)
	}
	transcript("remora enroll "+c.Rancher.ID+" --child-kubeconfig eks.yaml --yes", enrolled.Stdout)
	fmt.Println()
	return nil
}

func transcript(command, output string) {
	fmt.Printf("\n  %s\n", bold.of("$ "+command))
	for line := range strings.Lines(output) {
		fmt.Print("  ", line)
	}
}
