"""What each remark of an import means to staff."""

from flask_babel import lazy_gettext as _l

from models.clients import RemarkKind as Kind

REMARKS = {
    Kind.EXTRA_LOGIN: _l("Extra login, not imported: a customer has one account of each type."),
    Kind.VA_WITHOUT_ACCOUNT: _l(
        "Fixed VA not imported: its LIVE login is not in Kasir. Payments into it go to review."
    ),
    Kind.VA_SHARES_REFERENCE: _l("This VA shares another's reference. Its payments are credited, but it is not shown."),
    Kind.BANK_WITHOUT_NAME: _l("Bank account not imported: the customer has no verified name yet."),
    Kind.OTHER_NAME: _l("Nothing added: Kasir has another name for this customer."),
    Kind.OWN_VERIFICATION: _l("The customer's own verification and level are kept."),
    Kind.REGISTERED: _l("Already registered in Kasir. They keep their password."),
    Kind.NEVER_CONFIRMED: _l("Registered but never confirmed. That password is cancelled."),
    Kind.SAME_NIK: _l("Another customer in the file has the same NIK."),
    Kind.PAID_BEFORE: _l("Paid before the cut-over, and left in review. The previous system may have credited it."),
    Kind.PAID_SINCE: _l("Paid since the cut-over, and waiting in suspense. The import credits it."),
    Kind.SIMILAR_HOLDER: _l("The holder's name is only similar, so this bank account waits for review."),
    Kind.UNKNOWN_BANK: _l("Bank account not imported: Kasir does not know its bank."),
    Kind.BANK_FOR_CUSTOMER: _l("A customer who is already in Kasir gets this bank account."),
    Kind.NIK_AND_BIRTH_DATE: _l("The birth date is not the one inside the NIK."),
    Kind.MINOR: _l("By this birth date, the customer is under 18."),
    Kind.CUSTOMERS_NIK: _l("Another customer in Kasir has the same NIK."),
    Kind.MAY_BE_ROUNDED: _l("This number ends in 0, so a spreadsheet may have rounded it. Check it."),
}
