"""What people read: verdicts as documents, and the judge's site. No page has a script or an outside asset."""
