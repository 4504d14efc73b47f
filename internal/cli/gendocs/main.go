// Command gendocs writes the reference of reasons and the tables of flags into a docs directory.
package main

import (
	"log"
	"os"

	"github.com/remora/remora/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gendocs DIRECTORY")
	}
	pages, err := cli.Docs(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for path, page := range pages {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
