"""The deep autoencoder of Hinton & Salakhutdinov (2006): a stack, unrolled and fine-tuned."""
