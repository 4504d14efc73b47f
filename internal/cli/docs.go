package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remora/remora/internal/cli/reference"
)

// flagsRegion is a table of a command's flags, less those of another command if one is named.
var flagsRegion = regexp.MustCompile(`(?s)<!-- flags of (\w+)(?:, beyond (\w+))? -->\n.*?<!-- end of flags -->`)

// Docs returns the generated pages of a docs directory as they should be, by path.
func Docs(dir string) (map[string]string, error) {
	commands := map[string]*cobra.Command{"": {}}
	for _, command := range Root("").Commands() {
		commands[command.Name()] = command
	}
	pages := map[string]string{filepath.Join(dir, "reasons.md"): reference.Markdown()}
	for _, name := range []string{"command-line.md", "configuration.md"} {
		path := filepath.Join(dir, name)
		page, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		pages[path] = flagsRegion.ReplaceAllStringFunc(string(page), func(region string) string {
			opening, _, _ := strings.Cut(region, "\n")
			names := flagsRegion.FindStringSubmatch(region)
			return opening + "\n" + flagTable(commands[names[1]], commands[names[2]]) + "<!-- end of flags -->"
		})
	}
	return pages, nil
}

// flagTable leaves out kubectl's flags, which are the persistent ones.
func flagTable(command, beyond *cobra.Command) string {
	var table strings.Builder
	table.WriteString("| Flag | Default | Meaning |\n|---|---|---|\n")
	command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if beyond.Flag(flag.Name) != nil {
			return
		}
		name, value := "`--"+flag.Name+"`", "`"+flag.DefValue+"`"
		if flag.Shorthand != "" {
			name += ", `-" + flag.Shorthand + "`"
		}
		if flag.DefValue == "" || flag.DefValue == "[]" {
			value = ""
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", name, value, strings.Join(strings.Fields(flag.Usage), " "))
	})
	return table.String()
}
