package read

import "sync"

// Together runs reads at once, so that they cost one round trip, and waits for all.
func Together(reads ...func()) {
	var wg sync.WaitGroup
	for i, read := range reads {
		if i < len(reads)-1 {
			wg.Go(read)
		} else {
			read()
		}
	}
	wg.Wait()
}
