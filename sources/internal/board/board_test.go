package board

import (
	"fmt"
	"testing"

	"github.com/millrace/millrace/internal/optional"
)

func TestTheLatestRetiredFilesStayAndFinishedOnesDisplaceNoLoss(t *testing.T) {
	var b Board
	for i := range 5000 {
		b.Retire(optional.FileProgress{Path: fmt.Sprintf("%04d", i), Lost: max(0, int64(1500-i))})
		if i%700 == 0 || i == 4999 {
			b.Post(func(rows []optional.FileProgress) []optional.FileProgress { return rows })
		}
	}
	rows := b.Files()
	if len(rows) != 1100 || rows[0].Path != "0500" || rows[999].Path != "1499" || rows[1000].Path != "4900" {
		t.Errorf("got %d rows, from %v", len(rows), rows[0])
	}
}
