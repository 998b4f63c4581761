package fare

// Account names one side of the ledger's entries.
type Account string

// The accounts that are not a person's.
const (
	// Platform earns the commission, and bears refunds and adjustments.
	Platform Account = "platform"
	// Stripe is debited with what it has collected from riders.
	Stripe Account = "stripe"
	// External is debited with what the firm has collected by its own means.
	External Account = "external"
	// Government is credited with taxes and public surcharges, which the firm has to pass on.
	Government Account = "government"
)

// RiderAccount is a rider's account.
func RiderAccount(id string) Account { return Account("rider:" + id) }

// DriverAccount is a driver's account.
func DriverAccount(id string) Account { return Account("driver:" + id) }

// CorporateAccount is the account of a customer whose riders' trips are invoiced together.
func CorporateAccount(id string) Account { return Account("account:" + id) }

// Cause is why money moved.
type Cause string

// The causes. ForPayment and ForRepayment record what Stripe has done, and
// ForReceipt and ForPayout what the firm has by its own means.
const (
	ForFare       Cause = "fare"
	ForTip        Cause = "tip"
	ForRefund     Cause = "refund"
	ForAdjustment Cause = "adjustment"
	ForPayment    Cause = "payment"
	ForRepayment  Cause = "repayment"
	ForCash       Cause = "cash"
	ForWaiver     Cause = "waiver"
	ForReceipt    Cause = "receipt"
	ForPayout     Cause = "payout"
	ForDispute    Cause = "dispute"

	ForDriverPayout Cause = "driver_payout"
	ForRiderPayout  Cause = "rider_payout"
	ForCashHandedIn Cause = "cash_handed_in"
	ForInvoicePaid  Cause = "invoice_paid"
)

// Settles reports whether a posting with this cause belongs to no trip. Its TripID is then the settlement's id.
func (c Cause) Settles() bool {
	return c == ForDriverPayout || c == ForRiderPayout || c == ForCashHandedIn || c == ForInvoicePaid
}

// Prorate is the share of an amount that a part is of a whole. None may be negative, nor the part above the whole.
func Prorate(amount, part, whole int64) int64 {
	if whole == 0 {
		return 0
	}
	return mulDiv(amount, part, whole)
}

// Posting is one movement of money. Its lines sum to zero, and it never changes.
type Posting struct {
	TripID    string `cbor:"1,keyasint,omitempty"`
	Number    int    `cbor:"2,keyasint,omitempty"` // from 1 within the trip
	At        int64  `cbor:"3,keyasint,omitempty"`
	Cause     Cause  `cbor:"4,keyasint"`
	Currency  string `cbor:"5,keyasint"`
	Lines     []Line `cbor:"6,keyasint,omitempty"`
	Reason    string `cbor:"7,keyasint,omitempty"`
	Reference string `cbor:"8,keyasint,omitempty"` // Stripe's id, or a settlement's reference
	// Actor is who asked for the posting, or empty if the rules made it by themselves.
	Actor string `cbor:"190,keyasint,omitempty"`
	// RiderID is set if a corporate account pays for the trip.
	RiderID string `cbor:"191,keyasint,omitempty"`
}

// Line is one account's part in a posting. A debit is negative.
type Line struct {
	Account Account `cbor:"1,keyasint"`
	Amount  int64   `cbor:"2,keyasint"`
}

// Move debits one account and credits another.
func Move(amount int64, from, to Account) []Line { return []Line{{from, -amount}, {to, amount}} }

// DriverShare is what is left of the total after the platform's part and the government's.
func (f *Fare) DriverShare() int64 { return f.Total - f.Commission - f.PaidTo(ToGovernment) }

// Split debits the rider with the total, and shares it between the driver, the
// platform and the government. With no driver, the platform has the driver's part too.
func (f *Fare) Split(riderID, driverID string) []Line {
	public := f.PaidTo(ToGovernment)
	lines := []Line{{RiderAccount(riderID), -f.Total}, {Platform, f.Total - public}}
	if driverID != "" {
		lines = []Line{lines[0], {DriverAccount(driverID), f.DriverShare()}, {Platform, f.Commission}}
	}
	if public != 0 {
		lines = append(lines, Line{Government, public})
	}
	return lines
}
