package simulation

import (
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// happening is something that the random runs must bring about, or they would prove little.
type happening int

const (
	acknowledgements happening = iota
	batchesRead
	positionsValidated
	repeatsRecognised
	overtakingsRefused
	electionsFromISR
	electionsFromELR
	preferredElections
	uncleanElections
	joins
	joinsRefused
	laggardsDropped
	damagedWithdrawals
	unwritableWithdrawals
	truncations
	truncationsInRounds
	restartsAtLogStart
	mends
	gapsInLastCopy
	failedFsyncs
	tailsLost
	wipes
	disksLost
	controlledStops
	fencings
	unfencings
	controllerChanges
	imagesSkipped
	commandsRefused
	movesFinished
	movesRedirected
	deletions
	happenings
)

var happeningNames = [happenings]string{
	"acknowledgements", "batches read", "positions validated", "repeats recognised", "overtakings refused",
	"elections from the ISR", "elections from the ELR", "preferred elections", "unclean elections",
	"joins", "joins refused", "laggards dropped", "withdrawals for damage", "withdrawals for an unwritable disk",
	"truncations", "truncations of several rounds", "restarts at the log start", "mends", "gaps in a last copy",
	"failed fsyncs", "tails lost", "wipes", "disks lost", "controlled stops",
	"fencings", "unfencings", "controller changes", "images skipped", "commands refused",
	"moves finished", "moves redirected or cancelled", "partitions deleted",
}

type counts [happenings]int

func (l *ledger) countChange(old metadata.Partition, c metadata.Command) {
	switch {
	case old.Move != nil && c.MoveReplicas != nil:
		l.count(movesRedirected)
	case old.Move != nil && l.state.Move == nil:
		l.count(movesFinished)
	}
	if c.ChangeISRs == nil {
		return
	}
	switch change := c.ChangeISRs.Changes[0]; {
	case change.Withdraw == metadata.Damaged:
		l.count(damagedWithdrawals)
	case change.Withdraw == metadata.Unwritable:
		l.count(unwritableWithdrawals)
	case change.Remove != nil:
		l.count(laggardsDropped)
	case slices.Contains(l.state.ISR, change.Add[0].ID):
		l.count(joins)
	default:
		l.count(joinsRefused)
	}
}
