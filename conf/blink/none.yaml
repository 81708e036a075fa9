# Branch A, the control: projectiles alone.
{}
