"""What each staff role may do."""

from enum import StrEnum, auto

from models.users import StaffRole, User


class Permission(StrEnum):
    VIEW = auto()
    OPERATE = auto()  # accounts, pool, verification, destinations, notes, pause
    MOVE_MONEY = auto()  # approvals, remedies, resume, exports, rate override
    ADMINISTER = auto()  # settings, staff, client import


PERMISSIONS = {
    StaffRole.SUPPORT: {Permission.VIEW},
    StaffRole.OPERATIONS: {Permission.VIEW, Permission.OPERATE},
    StaffRole.FINANCE: {Permission.VIEW, Permission.OPERATE, Permission.MOVE_MONEY},
    StaffRole.ADMINISTRATOR: set(Permission),
}


def can(user: User, permission: Permission) -> bool:
    return user.active and any(permission in PERMISSIONS[StaffRole(role.name)] for role in user.roles)
