package component

import "io"

// Lender is a Source that can keep what it has claimed, such as a bound port, open for its successor.
type Lender interface {
	// Lend is called just before Run's context ends, if the next source of this type has the same claims. What
	// arrives from then on may be left to that one, which gets the result as Env.Loan. So does this one, if it is
	// opened again. The pipeline closes the loan when the reload is over; it stays open for those that took it.
	// A source that has begun to stop already may return nil.
	Lend() io.Closer
}
